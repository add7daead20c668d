//! One folder for each class, perhaps within `train`, `val` and `test`, perhaps within wrappers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Entry, Found, flat, relative};
use crate::given::Role;
use crate::listing::file_name;
use crate::{Error, Listing, Result};

const UNLABELLED: &str = "the images have no labels; put them in one folder for each class";

/// A folder with the images at any depth in it.
struct Branch<'a> {
    path: PathBuf,
    images: &'a [PathBuf],
}

impl<'a> Branch<'a> {
    fn loose(&self) -> impl Iterator<Item = &'a PathBuf> {
        self.images.iter().filter(|image| image.parent() == Some(&self.path))
    }

    /// The folders directly in it that hold images.
    fn children(&self) -> Vec<Self> {
        let depth = self.path.components().count();
        let runs = self.images.chunk_by(|a, b| a.components().nth(depth) == b.components().nth(depth));
        let branches = runs.map(|images| Self { path: images[0].components().take(depth + 1).collect(), images });
        branches.filter(|branch| branch.path != branch.images[0]).collect()
    }

    /// The only folder in it, if that one's images lie mostly in further folders.
    fn wrapped(&self) -> Option<Self> {
        let [only] = <[Self; 1]>::try_from(self.children()).ok()?;
        (2 * only.loose().count() < only.images.len()).then_some(only)
    }

    /// The role that its name is. A folder of folders may also have it as a word, as in `seg_train` and `test_set`.
    fn role(&self) -> Option<Role> {
        let name = file_name(&self.path);
        let is_nested = || self.loose().count() == 0;
        Role::parse(&name).or_else(|| name.split(['_', '-', ' ']).find_map(Role::parse).filter(|_| is_nested()))
    }
}

pub fn read(root: &Path, listing: &Listing) -> Result<Found> {
    let (mut found, mut top) = (Found::default(), Branch { path: root.to_owned(), images: &listing.images });
    loop {
        found.splits = listing.note(&top.path, &["datasplits.mat"]).map(Path::to_owned).or(found.splits);
        let labels = listing.note(&top.path, &["labels.txt", "labels.npy", "labels.mat"]);
        match top.wrapped() {
            Some(inner) => top = descend(&top, inner, &mut found),
            None if top.children().len() < 2 && (labels.is_some() || found.splits.is_some()) => {
                return flat::read(&top.path, top.images, labels, listing.note(&top.path, &["classes.txt"]), found);
            }
            None => break,
        }
    }
    let children = top.children();
    if children.is_empty() && !top.images.is_empty() {
        return Err(Error::file(&top.path, UNLABELLED));
    }
    if is_split(&children)? {
        add_parts(&top, children, listing, &mut found)?;
        found.description = "train and test folders with one folder for each class".to_owned();
    } else {
        add_classes(&top, None, listing, &mut found);
        found.description = "one folder for each class".to_owned();
    }
    if top.path != root {
        found.description += &format!(", in {}", relative(root, &top.path));
    }
    Ok(found)
}

fn descend<'a>(outer: &Branch, inner: Branch<'a>, found: &mut Found) -> Branch<'a> {
    skip_loose(outer, found);
    inner
}

fn skip_loose(branch: &Branch, found: &mut Found) {
    found.skipped.extend(branch.loose().map(|image| (image.clone(), "is in no class folder".to_owned())));
}

/// Whether these are `train`, `val` and `test` folders. A class of trains holds images, not folders.
fn is_split(children: &[Branch]) -> Result<bool> {
    let parts = children.iter().filter(|child| child.role().is_some()).count();
    let Some(train) = children.iter().find(|child| child.role() == Some(Role::Train)) else { return Ok(false) };
    // Among other folders, `toy train` and `test tube` are classes.
    if parts < children.len() && Role::parse(&file_name(&train.path)).is_none() {
        return Ok(false);
    }
    let classes = train.children().len();
    if classes == 0 && parts == children.len() && parts > 1 {
        return Err(Error::file(&train.path, UNLABELLED));
    }
    Ok(classes > 0 && (parts > 1 || classes > 1 && train.loose().count() == 0 && children.len() == 2))
}

fn add_parts(top: &Branch, mut parts: Vec<Branch>, listing: &Listing, found: &mut Found) -> Result<()> {
    skip_loose(top, found);
    let stray = |part: Branch| (part.path, "is not a train, val or test folder".to_owned());
    found.skipped.extend(parts.extract_if(.., |part| part.role().is_none()).map(stray));
    let mut parts: Vec<_> = parts.into_iter().map(|part| (part.role(), part)).collect();
    let mut trained = BTreeSet::new();
    for is_training in [true, false] {
        for (_, part) in parts.iter_mut().filter(|(role, _)| (*role == Some(Role::Train)) == is_training) {
            while let Some(inner) = part.wrapped().filter(|inner| !trained.contains(&file_name(&inner.path))) {
                *part = descend(part, inner, found);
            }
            trained.extend(part.children().iter().filter(|_| is_training).map(|class| file_name(&class.path)));
        }
    }
    parts.iter().for_each(|(role, part)| add_classes(part, *role, listing, found));
    for entry in found.entries.iter_mut().filter(|entry| !trained.contains(&entry.class)) {
        let alike: Vec<_> = trained.iter().filter(|class| class.to_lowercase() == entry.class.to_lowercase()).collect();
        let [class] = alike[..] else {
            let problem =
                format!("class '{}' has no training images; add some, or rename or remove this folder", entry.class);
            return Err(Error::file(entry.file.as_deref().and_then(Path::parent).unwrap_or(&top.path), problem));
        };
        entry.class.clone_from(class);
    }
    Ok(())
}

fn add_classes(branch: &Branch, role: Option<Role>, listing: &Listing, found: &mut Found) {
    skip_loose(branch, found);
    let classes = branch.children();
    let mut spellings = BTreeMap::new();
    for name in classes.iter().map(|class| file_name(&class.path)) {
        let twin = spellings.insert(name.trim().to_lowercase(), name.clone());
        found.notes.extend(twin.map(|twin| {
            format!("the folders '{twin}' and '{name}' are taken as different classes; merge them if they are one")
        }));
    }
    let used: BTreeSet<_> = classes.iter().map(|class| &class.path).collect();
    let empty = listing.folders.iter().filter(|folder| folder.parent() == Some(&branch.path) && !used.contains(folder));
    found.skipped.extend(empty.map(|folder| (folder.clone(), "holds no images, so it is no class".to_owned())));
    for Branch { path, images } in &classes {
        found.entries.extend(images.iter().map(|file| Entry {
            file: Some(file.clone()),
            class: file_name(path),
            role,
            group: None,
        }));
    }
}
