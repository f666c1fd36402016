#![doc = include_str!("../../../docs/files.md")]

// A .npy file is a header and then the data, which is one dense block of numbers. A .npz archive is
// a zip file with one .npy file, a *member*, for each array. A *number* is what NumPy calls an
// element. A view's element is one number, or an array such as `[f64; 3]`, whose numbers are its
// *components*.
//
// Every array, whether in a file, a stream or a member, is read by `Input::read_data` and written
// by `write_array`.
//
// element.rs          NumPy's number types, and the Rust types that stand for them
// header.rs           Reading and writing a header, and checking it against a view
// literal.rs          The little of Python's syntax that a header uses
// input.rs            A reader, with what is known of its length
// read.rs             From data to a view
// write.rs            From a view to a header and data
// npz_reader.rs       Finding a member by name
// npz_writer.rs       Adding members, and finishing an archive
// unfinished_zip.rs   Keeping a dropped archive from looking whole
// replace.rs          Replacing a file whole or not at all
// origin.rs           Naming the file and the member in an error

mod element;
mod header;
mod input;
mod literal;
mod npz_reader;
mod npz_writer;
mod origin;
mod read;
mod replace;
#[cfg(test)]
mod tests;
mod unfinished_zip;
mod write;

pub use self::{
    element::{ElementType, NpyElement},
    header::Header,
    npz_reader::NpzReader,
    npz_writer::NpzWriter,
};

/// Data moves in chunks of this many bytes, a multiple of every number's size. A chunk is passed
/// over several times, for its checksum, byte order or bools, so it should fit the L2 cache. Much
/// smaller chunks would spend their time on system calls.
const CHUNK_BYTES: usize = 256 << 10;

/// What NumPy adds to an array's name to make the name of its member.
const MEMBER_SUFFIX: &str = ".npy";
