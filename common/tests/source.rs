//! Rules for this crate's source that the compiler does not know.
#![allow(clippy::unwrap_used)]

use std::collections::HashMap;
use std::path::{Path, PathBuf};

const REEXPORTED: [(&str, &str); 2] = [("Stores", "stores"), ("ServerSettings", "connect")];

fn files_in(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The first name of each path that starts at the crate's root.
fn imported(source: &str) -> impl Iterator<Item = &str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split_once("};").unwrap().0.split(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| path.trim().split(|sign: char| !sign.is_alphanumeric() && sign != '_').next().unwrap())
}

/// The table in `lib.rs` has the floors.
#[test]
fn no_import_leads_upward_or_sideways() {
    let rows =
        include_str!("../src/lib.rs").lines().filter_map(|line| line.strip_prefix("//! | ")?.split(" | ").next());
    let mut floors: HashMap<_, _> = rows
        .rev()
        .zip(0..)
        .flat_map(|(row, floor)| row.split('`').skip(1).step_by(2).map(move |name| (name, floor)))
        .collect();
    floors.extend(REEXPORTED.map(|(name, module)| (name, floors[module])));

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut downward, mut others) = (0, Vec::new());
    for file in files_in(&root).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let module = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let (source, own) = (std::fs::read_to_string(&file).unwrap(), floors[module]);
        for name in imported(&source).filter(|name| *name != module && !REEXPORTED.contains(&(name, module))) {
            match floors.get(name) {
                Some(floor) if *floor >= own => others.push(format!("{} uses {name}", file.display())),
                _ => downward += 1,
            }
        }
    }

    assert!(downward > 0 && others.is_empty(), "{others:#?}");
}

#[test]
fn no_statement_escapes_the_check_against_the_schema() {
    for file in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        let source = std::fs::read_to_string(&file).unwrap();
        for argument in
            source.split("sqlx::query").skip(1).filter_map(|call| Some(call.split_once('(')?.1.trim_start()))
        {
            let is_bare = ["\"", "r#", "concat!"].iter().any(|start| argument.starts_with(start));
            assert!(!is_bare, "{}: wrap it in `sql!`: {argument:.80}", file.display());
        }
    }
}
