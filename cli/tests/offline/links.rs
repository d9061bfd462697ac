//! Each link in the README and the manual leads to a file of this repository, and to a heading in it if it names one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::docs;

/// The lines of a page that are outside its code blocks.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).flat_map(str::lines).map(str::to_owned).collect()
}

/// What follows `#` in a link to this line, as GitHub spells it, if the line is a heading.
fn anchor(line: &str) -> Option<String> {
    let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    Some(heading.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""))
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (path, heading) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    let has_heading = || prose(&target).iter().filter_map(|line| anchor(line)).any(|it| it == heading);
    target.exists() && (heading.is_empty() || has_heading())
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = [docs(), docs().join("reference")].into_iter().flat_map(|it| fs::read_dir(it).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|it| it.extension() == Some("md".as_ref()));
    pages.chain([docs().join("../README.md")])
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut dead = Vec::new();
    for page in pages() {
        let text = prose(&page).join("\n");
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        let links = links.filter(|link| !link.contains("://") && !leads_somewhere(&page, link));
        dead.extend(links.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(dead.is_empty(), "{dead:#?}");
}
