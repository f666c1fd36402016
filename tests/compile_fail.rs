//! Mistakes that the types must refuse.

#[test]
fn misuse_does_not_compile() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile_fail/*.rs");
    // With a passing case, trybuild builds rather than checks, which the rank limit needs.
    cases.pass("tests/compile_fail/allowed/*.rs");
}
