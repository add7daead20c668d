//! A table, for the terminal and for export.

use serde::Serialize;

use crate::{as_text, write_csv};

/// Rows of cells under a header.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    /// The columns at the left that hold text. The rest hold numbers, and are aligned right.
    text_columns: usize,
}

impl Table {
    /// A table with no rows yet.
    pub fn new(header: impl IntoIterator<Item = impl ToString>, text_columns: usize) -> Self {
        Self { header: header.into_iter().map(|cell| cell.to_string()).collect(), rows: Vec::new(), text_columns }
    }

    /// Adds rows.
    pub fn with(mut self, rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Self {
        self.rows.extend(rows.into_iter().map(Vec::from_iter));
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// In columns of spaces.
    pub fn to_text(&self) -> String {
        let rows = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| {
            rows().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column < self.text_columns { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        rows()
            .map(|row| {
                row.iter().zip(&widths).enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
            })
            .collect()
    }

    /// As Markdown.
    pub fn to_markdown(&self) -> String {
        let escape =
            |letter: char| if "\\`*_[]<>|&~$!".contains(letter) { format!("\\{letter}") } else { letter.to_string() };
        let line = |row: &Vec<String>| format!("| {} |\n", escaped(row, escape).join(" | "));
        format!(
            "{}|{}\n{}",
            line(&self.header),
            self.alignments("---|", "---:|"),
            self.rows.iter().map(line).collect::<String>()
        )
    }

    /// As a LaTeX `tabular` that needs no package.
    pub fn to_latex(&self) -> String {
        let escape = |letter: char| match letter {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
            '[' | ']' | '*' => format!("{{{letter}}}"),
            '<' | '>' | '|' => format!("${letter}$"),
            '\\' => "\\textbackslash{}".to_owned(),
            '~' => "\\textasciitilde{}".to_owned(),
            '^' => "\\textasciicircum{}".to_owned(),
            _ => letter.to_string(),
        };
        let line = |row: &Vec<String>| escaped(row, escape).join(" & ") + " \\\\\n";
        let (columns, body) = (self.alignments("l", "r"), self.rows.iter().map(line).collect::<String>());
        format!(
            "\\begin{{tabular}}{{{columns}}}\n\\hline\n{}\\hline\n{body}\\hline\n\\end{{tabular}}\n",
            line(&self.header)
        )
    }

    /// As CSV.
    pub fn to_csv(&self) -> String {
        let mut bytes = Vec::new();
        // Writing to memory cannot fail.
        write_csv(
            &mut bytes,
            &self.header,
            self.rows.iter().map(|row| row.iter().map(|cell| as_text(cell)).collect::<Vec<_>>()),
        )
        .ok();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn alignments(&self, left: &str, right: &str) -> String {
        left.repeat(self.text_columns) + &right.repeat(self.header.len().saturating_sub(self.text_columns))
    }
}

fn escaped(row: &[String], escape: impl Fn(char) -> String) -> Vec<String> {
    row.iter()
        .map(|cell| cell.chars().map(|letter| escape(if letter.is_control() { ' ' } else { letter })).collect())
        .collect()
}
