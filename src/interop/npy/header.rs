//! Reads and writes a .npy header, and checks it against a view's type.
//!
//! The header of a 2 × 3 array of doubles takes 128 bytes:
//!
//! ```text
//! \x93NUMPY   1 0       118      {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }   \n
//! magic       version   length   a Python dictionary, padded with spaces to that length
//! ```
//!
//! The length takes two bytes in version 1, and four in versions 2 and 3.

use std::{
    any::type_name,
    io::{self, Read},
    path::Path,
};

use super::{
    ElementType, NpyElement, element,
    input::Input,
    literal,
    origin::{Origin, invalid},
};
use crate::{Error, Order, Result};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest dictionary that is read, in bytes. It is NumPy's own limit, and only a structured
/// type with hundreds of fields needs more.
const LONGEST_DICTIONARY: usize = 10_000;
/// The format pads a header to a multiple of this many bytes, so that mapped data is aligned.
const DATA_ALIGNMENT: usize = 64;

/// What a .npy file says of its array: the element type, the shape and the order.
///
/// ```
/// use stridekit::{LayoutLeft, Order, View, npy::{ElementType, Header}};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("field.npy");
/// View::<f32, 2, LayoutLeft>::zeros([3, 4])?.save_npy(&path)?;
/// let header = Header::load(&path)?;
/// assert_eq!((header.element_type(), header.order()), (ElementType::F32, Order::ColumnMajor));
/// assert_eq!(header.shape(), [3, 4]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    descr: String,
    element_type: ElementType,
    order: Order,
    /// The product of the non-zero extents, times the size of a number, fits an `isize`.
    shape: Vec<usize>,
}

impl Header {
    /// Reads the header of a .npy file, and none of its data.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be read or has no sound header. A type that no view can
    /// load is no error here.
    pub fn load(path: impl AsRef<Path>) -> Result<Header> {
        Input::with_file(path.as_ref(), |input| input.read_header())
    }

    /// Reads a header and no byte beyond it. Pass `&mut reader`, and
    /// [`View::read_npy_data`](crate::View::read_npy_data) can go on from there.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], as for [`View::read_npy`](crate::View::read_npy).
    pub fn read(mut reader: impl Read) -> Result<Header> {
        Input::stream(&mut reader).read_header()
    }

    /// The type of the numbers.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// The type as the file spells it, such as `<f8`, `>i4`, `<U12` or `[('x', '<f4')]`.
    pub fn descr(&self) -> &str {
        &self.descr
    }

    /// The extents, as NumPy's `shape` gives them.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The order of the data: row-major for C order, and column-major for Fortran order. A view of
    /// either layout loads from either, but from its own with one copy less.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Whether a view of `T`, of the right rank, can load the array. For an array type such as
    /// `[f64; 3]`, the shape must also end with its length.
    pub fn holds<T: NpyElement>(&self) -> bool {
        self.element_type == T::NUMBER && self.shape.ends_with(&T::component_extents())
    }

    /// The header for a view of `T` with these extents.
    pub(super) fn of_view<T: NpyElement>(extents: &[usize], order: Order) -> Header {
        let shape = [extents, &T::component_extents()].concat();
        Header { descr: T::NUMBER.native_descr(), element_type: T::NUMBER, order, shape }
    }

    /// The extents of the view of `T` that holds the array, if there is one of rank `R`.
    pub(super) fn view_extents<T: NpyElement, const R: usize>(
        &self,
        origin: Origin,
    ) -> Result<[usize; R]> {
        let (shape, rank) = (&self.shape, R + T::COMPONENT_RANK);
        let mismatch = |found: String, expected: String| Error::ElementMismatch {
            origin: origin.to_string(),
            found: found.into(),
            expected: expected.into(),
        };
        if self.element_type != T::NUMBER {
            return Err(mismatch(element::describe(&self.descr), type_name::<T>().into()));
        }
        if shape.len() != rank {
            let (origin, shape) = (origin.to_string(), shape.clone());
            return Err(Error::RankMismatch { origin, shape, expected: rank });
        }
        if !self.holds::<T>() {
            let (name, components) = (type_name::<T>(), T::component_extents());
            return Err(mismatch(
                format!("{} of shape {shape:?}", element::describe(&self.descr)),
                format!("{name}, for which the shape must end with {components:?}"),
            ));
        }
        Ok(std::array::from_fn(|axis| shape[axis]))
    }

    /// The size of the data in bytes, if its type is one that a view can load.
    pub(super) fn data_bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element_type.size()
    }

    /// The header in version 1, which every reader knows.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let extents: Vec<String> = self.shape.iter().map(usize::to_string).collect();
        let dictionary = format!(
            "{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}",
            self.descr,
            if self.order == Order::ColumnMajor { "True" } else { "False" },
            extents.join(", "),
            if extents.len() == 1 { "," } else { "" },
        );
        let mut bytes = [MAGIC, &[1, 0]].concat();
        let start = bytes.len() + size_of::<u16>();
        let end = (start + dictionary.len() + 1).next_multiple_of(DATA_ALIGNMENT);
        let length = u16::try_from(end - start).expect("a view has few axes");
        bytes.extend(length.to_le_bytes());
        bytes.extend(dictionary.bytes());
        bytes.resize(end - 1, b' ');
        bytes.push(b'\n');
        bytes
    }

    fn parse(dictionary: &str) -> io::Result<Header> {
        let malformed = || invalid(format!("its header is malformed: {dictionary}"));
        let entries = literal::dictionary(dictionary).ok_or_else(malformed)?;
        // Of two entries with one key, Python keeps the last.
        let value = |key| entries.iter().rfind(|entry| entry.0 == key).map(|entry| entry.1);
        // A structured type is a list or a tuple, and is kept as it is written.
        let descr = value("descr").and_then(|text| {
            literal::string(text).or(text.starts_with(['[', '(']).then_some(text))
        });
        let is_fortran = value("fortran_order").and_then(literal::boolean);
        let extents = value("shape").and_then(literal::tuple);
        let (Some(descr), Some(is_fortran), Some(extents)) = (descr, is_fortran, extents) else {
            return Err(malformed());
        };

        let element_type = ElementType::from_descr(descr);
        let fits = |shape: &Vec<usize>| {
            let mut factors = shape.iter().map(|&extent| extent.max(1));
            let bytes = factors.try_fold(element_type.size(), usize::checked_mul);
            bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
        };
        let shape: Option<Vec<usize>> = extents.iter().copied().map(literal::natural).collect();
        let shape = shape.filter(fits).ok_or_else(|| {
            invalid(format!("its shape ({}) is malformed or too large", extents.join(", ")))
        })?;
        let order = if is_fortran { Order::ColumnMajor } else { Order::RowMajor };
        Ok(Header { descr: descr.into(), element_type, order, shape })
    }
}

impl Input<'_> {
    pub fn read_header(&mut self) -> Result<Header> {
        let header = self.read_dictionary().and_then(|text| Header::parse(text.trim()));
        header.map_err(|cause| self.origin.error(cause))
    }

    fn read_dictionary(&mut self) -> io::Result<String> {
        let cut_short = || invalid("its header is cut short");
        let mut start = [0; MAGIC.len() + 2];
        let arrived = self.fill(&mut start)?;
        let length_bytes = match (start[..arrived].strip_prefix(MAGIC), &start[..arrived]) {
            (Some([1, _]), _) => 2,
            (Some([2 | 3, _]), _) => 4,
            (Some([major, minor]), _) => {
                return Err(invalid(format!("its format version {major}.{minor} is unknown")));
            }
            (Some(_), _) => return Err(cut_short()),
            (None, []) => {
                let problem = "it has no bytes left, so it does not start as a .npy file does";
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, problem));
            }
            (None, [b'P', b'K', ..]) => {
                return Err(invalid("it is a zip archive such as .npz: use `npy::NpzReader`"));
            }
            (None, _) => return Err(invalid("it does not start as a .npy file does")),
        };
        let mut length = [0; 4];
        if self.fill(&mut length[..length_bytes])? < length_bytes {
            return Err(cut_short());
        }
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST_DICTIONARY {
            return Err(invalid(format!(
                "its header of {length} bytes is over the limit of {LONGEST_DICTIONARY}: it is \
                 damaged, or describes a large structured type"
            )));
        }
        let mut text = vec![0; length];
        if self.fill(&mut text)? < length {
            return Err(cut_short());
        }
        Ok(String::from_utf8_lossy(&text).into())
    }
}
