//! Tables as spreadsheets save them: with any usual separator, a title above the header, and empty rows.

use std::path::Path;

use crate::{Error, Result, read_text};

/// The headings of a column of paths, the likeliest first.
pub const PATH: &[&str] = &["path", "filepath", "imagepath", "filename", "file", "image", "imagename"];

/// The rows below a header, and where some columns are.
pub struct Table<const N: usize> {
    records: Vec<csv::StringRecord>,
    columns: [Option<usize>; N],
    /// The headings of the other columns.
    pub others: Vec<String>,
}

impl<const N: usize> Table<N> {
    /// Finds each column by any of its `headings`, whatever their case and punctuation. The first `needed` must be there.
    pub fn read(path: &Path, headings: [&[&str]; N], needed: usize) -> Result<Self> {
        let text = read_text(path)?;
        let table = b",;\t|".iter().find_map(|&delimiter| Self::parse(&text, delimiter, headings, needed));
        let table = table.ok_or_else(|| {
            let names = headings[..needed].iter().map(|names| format!("{} (or {})", names[0], names[1..].join(", ")));
            let (names, plural) = (names.collect::<Vec<_>>().join(" and "), if needed > 1 { "s" } else { "" });
            Error::file(path, format_args!("has no header with the column{plural} {names}; add one, or rename them"))
        })?;
        match table
            .records
            .iter()
            .find(|record| record.iter().any(|cell| cell.contains('\n') && text.trim_end().ends_with(cell)))
        {
            Some(record) => Err(Error::file(
                path,
                format_args!("line {}: a quotation mark is never closed; close it", line_of(record)),
            )),
            None => Ok(table),
        }
    }

    fn parse(text: &str, delimiter: u8, headings: [&[&str]; N], needed: usize) -> Option<Self> {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        // Reading text from memory with rows of any length cannot fail.
        let mut records = reader.from_reader(text.as_bytes()).into_records().map_while(std::result::Result::ok);
        let (header, columns) = records.find_map(|header| {
            let plain: Vec<String> =
                header.iter().map(|cell| cell.to_lowercase().replace([' ', '_', '-', '"'], "")).collect();
            let columns =
                headings.map(|names| names.iter().find_map(|name| plain.iter().position(|cell| cell == name)));
            columns[..needed].iter().all(Option::is_some).then_some((header, columns))
        })?;
        let records = records.filter(|record| record.iter().any(|cell| !cell.is_empty()) && *record != header);
        let others =
            header.iter().enumerate().filter(|(index, name)| !name.is_empty() && !columns.contains(&Some(*index)));
        let others = others.map(|(_, name)| name.to_owned()).collect();
        Some(Self { records: records.collect(), columns, others })
    }

    /// Each row's line and cells; `None` for a column that the table lacks.
    pub fn rows(&self) -> impl Iterator<Item = (u64, [Option<&str>; N])> {
        // A space after the separator hides the quotation marks from the parser.
        fn unquoted(cell: &str) -> &str {
            cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
        }
        let cells = |record| {
            self.columns
                .map(|column| column.map(|column| unquoted(csv::StringRecord::get(record, column).unwrap_or_default())))
        };
        self.records.iter().map(move |record| (line_of(record), cells(record)))
    }
}

fn line_of(record: &csv::StringRecord) -> u64 {
    record.position().map_or(0, csv::Position::line)
}

/// A path without Windows' separators, or the apostrophe that keeps a spreadsheet from running it.
pub fn tidy_path(name: &str) -> String {
    name.trim_start_matches('\'').replace('\\', "/").trim_start_matches("./").to_owned()
}
