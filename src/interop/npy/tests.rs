//! Headers with random damage, which `.ci/fuzz headers` also explores.

use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};

use super::Header;
use crate::{Order, View, support::explore};

/// Pieces of Python's syntax, parted by `|`. They reach further into the parser than random bytes do.
const PIECES: &str =
    "(|)|[|]|{|}|,|:|'|\"|\\| |\n|L|-|0|7|é|True|'shape'|'descr'|>|4294967296|18446744073709551615";

#[test]
fn headers_with_damage_are_refused_or_describe_the_data() {
    explore(20_000, |choices| {
        let descr = ["<u2", ">u2", "uint16", "<f8"].choose(choices).unwrap();
        let fortran = ["True", "False"].choose(choices).unwrap();
        let mut text =
            format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': (3, 5), }}\n")
                .into_bytes();
        for _ in 0..choices.random_range(0..6) {
            let start = choices.random_range(0..=text.len());
            let end = text.len().min(start + choices.random_range(0..3));
            let byte = [choices.random()];
            let piece = PIECES.split('|').choose(choices).unwrap().as_bytes();
            let piece = *[piece, piece, &byte, &[]].choose(choices).unwrap();
            text.splice(start..end, piece.iter().copied());
        }
        let version = choices.random_range(1..=3);
        let length = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        let data: Vec<u8> = (0..=255).collect();
        let file = [b"\x93NUMPY", &[version, 0][..], length, &text, &data].concat();

        let mut rest = &file[..];
        let Ok(view) = View::<u16, 2>::read_npy(&mut rest) else { return };
        let (header, [rows, columns]) = (Header::read(&file[..]).unwrap(), view.extents());
        assert_eq!(header.shape(), [rows, columns]);
        assert_eq!(rest, &data[2 * rows * columns..]);
        for ([i, j], &found) in view.indexed_iter() {
            let place = match header.order() {
                Order::RowMajor => i * columns + j,
                Order::ColumnMajor => i + rows * j,
            };
            let bytes = [data[2 * place], data[2 * place + 1]];
            let expected = match header.descr().chars().next() {
                Some('>') => u16::from_be_bytes(bytes),
                Some('<') => u16::from_le_bytes(bytes),
                _ => u16::from_ne_bytes(bytes),
            };
            assert_eq!(found, expected);
        }
    });
}
