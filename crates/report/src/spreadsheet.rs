//! CSV files that are safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io;

use serde::Serialize;

/// `text`, behind an apostrophe if a spreadsheet would run it as a formula. A plain number such as `-1` is no formula.
pub fn as_text(text: &str) -> Cow<'_, str> {
    let is_formula = (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
        && !text.parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Writes a header and rows. Users' text must have been through [`as_text`].
pub fn write_csv(
    out: impl io::Write,
    header: &[impl AsRef<[u8]>],
    rows: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header)?;
    rows.into_iter().try_for_each(|row| writer.serialize(row))?;
    writer.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_the_rest_is_left_alone() {
        assert_eq!(["=1+1", "@cat", "-a/b.jpg", "-inf"].map(as_text), ["'=1+1", "'@cat", "'-a/b.jpg", "'-inf"]);
        assert_eq!(["cat", "-1", "+1", "a=b"].map(as_text), ["cat", "-1", "+1", "a=b"]);
    }
}
