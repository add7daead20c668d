//! The classes of the training images, and folds of them.

use std::ops::Range;

use sparsight_math::{Result, require};

/// The class of each training image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    of: Vec<usize>,
    classes: usize,
}

/// One fold of a cross-validation, as indices of training images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    /// The images to fit on.
    pub kept: Vec<usize>,
    /// The images to measure on.
    pub held_out: Vec<usize>,
}

impl Labels {
    /// Labels below `classes`. Images must come class by class, so that a class is one block of each kernel.
    pub fn new(of: Vec<usize>, classes: usize) -> Result<Self> {
        require(classes >= 2, "the classes", "at least 2", classes)?;
        let ordered = of.is_sorted() && of.last().is_some_and(|&last| last < classes);
        require(ordered, "the labels", format_args!("at least one, ascending and below {classes}"), "others")?;
        Ok(Self { of, classes })
    }

    /// The label of each image.
    pub fn as_slice(&self) -> &[usize] {
        &self.of
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    pub(crate) fn len(&self) -> usize {
        self.of.len()
    }

    /// The images of each class.
    pub(crate) fn ranges(&self) -> Vec<Range<usize>> {
        let start = |class| self.of.partition_point(|&label| label < class);
        (0..self.classes).map(|class| start(class)..start(class + 1)).collect()
    }

    /// The labels of some images, given in ascending order.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        Self::new(indices.iter().filter_map(|&index| self.of.get(index).copied()).collect(), self.classes)
    }

    /// At most `count` folds that deal out each class's images in turn. The only image of a class is never held out,
    /// so there are no folds if every class has one image.
    pub fn folds(&self, count: usize) -> Vec<Fold> {
        let ranges = self.ranges();
        let fold = |fold| {
            let is_held_out = |&index: &usize| ranges[self.of[index]].len() > 1 && index % count == fold;
            let (held_out, kept) = (0..self.len()).partition(is_held_out);
            Fold { kept, held_out }
        };
        (0..count).map(fold).filter(|fold| count > 1 && !fold.held_out.is_empty()).collect()
    }
}
