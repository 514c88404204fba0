//! Talks to whoever ran the command: tables for people, JSON for scripts.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::Value;

pub const EXIT_CODES: &str =
    "Exit codes: 0 done, 1 failed or found a fault, 2 wrong usage, 3 the audit found only lag.";

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Lag = 3,
}

/// `println!`, except that a reader who has left, like `head`, is no reason to panic.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($text)*);
    }};
}
pub(crate) use say;

#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

impl Format {
    pub const TEXT: Self = Self { json: false };

    /// A sentence for people, which stays out of a script's JSON.
    pub fn remark(self, text: &str) {
        if self.json { eprintln!("{text}") } else { say!("{text}") }
    }

    /// An object as a list of its fields, or an array as a table of `columns`.
    pub fn print(self, value: &impl Serialize, columns: &[&str]) -> Result<Exit> {
        let value = serde_json::to_value(value)?;
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        match &value {
            _ if self.json => {
                say!("{value:#}");
                return Ok(Exit::Success);
            }
            Value::Array(rows) => table
                .set_header(columns.iter().map(|column| column.to_uppercase()))
                .add_rows(rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])))),
            fields => table.add_rows(columns.iter().map(|field| [field.to_string(), cell(&fields[field])])),
        };
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        say!("{}", table.trim_fmt());
        Ok(Exit::Success)
    }

    /// Each named field with its columns, unless it is an empty list. No name means the object itself.
    pub fn print_parts(self, value: &Value, parts: &[(&str, &[&str])]) -> Result<Exit> {
        if self.json {
            return self.print(value, &[]);
        }
        let parts = parts.iter().map(|(name, columns)| (value.get(name).unwrap_or(value), columns));
        for (nth, (part, columns)) in
            parts.filter(|(part, _)| part.as_array().is_none_or(|rows| !rows.is_empty())).enumerate()
        {
            if nth > 0 {
                say!();
            }
            self.print(part, columns)?;
        }
        Ok(Exit::Success)
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        // A terminal would obey escape sequences.
        Value::String(text) => text.replace(char::is_control, " "),
        other => other.to_string(),
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct Consent {
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Shows `plan`, and says whether to go ahead with it.
    pub fn to(self, plan: &str, format: Format) -> Result<bool> {
        if self.dry_run {
            format.remark(&format!("Would {plan}."));
        } else if !self.yes {
            ensure!(std::io::stdin().is_terminal(), "this would {plan}; pass --yes to go ahead");
            eprint!("This will {plan}. Go ahead? [y/N] ");
            std::io::stderr().flush()?;
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer)?;
            ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "nothing was changed");
        }
        Ok(!self.dry_run)
    }
}

/// Shown only on a terminal.
pub fn progress_bar(what: &'static str, total: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} {bar:32} {human_pos}/{human_len} {msg}").expect("a valid template");
    ProgressBar::new(total).with_style(style).with_prefix(what)
}

/// The same, for bytes whose total is not known.
pub fn byte_counter(what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bytes}").expect("a valid template");
    ProgressBar::no_length().with_style(style).with_prefix(what)
}
