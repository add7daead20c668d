//! The classes of the training images, and folds of them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ndarray::Array2;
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

    /// The number of images in each class.
    pub fn sizes(&self) -> Vec<usize> {
        self.ranges().iter().map(Range::len).collect()
    }

    /// A weight for each image, 1 on average, under which every class weighs the same.
    pub(crate) fn balancing_weights(&self) -> Vec<f32> {
        let sizes = self.sizes();
        let mean_size = self.len() as f32 / sizes.iter().filter(|&&size| size > 0).count() as f32;
        self.of.iter().map(|&class| mean_size / sizes[class] as f32).collect()
    }

    /// The first images of each class: as equal shares as possible of about `most` in all, but at least two each.
    pub fn sample(&self, most: usize) -> Vec<usize> {
        let sizes = self.sizes();
        let fits = |share: &usize| sizes.iter().map(|size| size.min(share)).sum::<usize>() <= most;
        let share = (2..=most).take_while(fits).last().unwrap_or(2);
        self.ranges().into_iter().flat_map(|range| range.take(share)).collect()
    }

    /// The labels of some images, given in ascending order.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        Self::new(indices.iter().filter_map(|&index| self.of.get(index).copied()).collect(), self.classes)
    }

    /// At most `count` folds that deal out each class's images in turn, or whole groups if `groups` gives each image's.
    /// No fold holds out all of a class, so there are no folds if every class has one image.
    pub fn folds(&self, count: usize, groups: Option<&[usize]>) -> Vec<Fold> {
        let mut turns = HashMap::new();
        let mut turn_of = |index: usize| {
            let next = turns.len();
            *turns.entry(groups.and_then(|groups| groups.get(index)).map_or(index, |&group| group)).or_insert(next)
        };
        let turns: Vec<usize> = (0..self.len()).map(&mut turn_of).collect();
        let fold = |fold| {
            let is_dealt = |index: usize| turns[index] % count == fold;
            let needed: HashSet<usize> = (self.ranges().into_iter())
                .filter(|class| class.clone().all(is_dealt))
                .flat_map(|class| class.take(1).map(|index| turns[index]))
                .collect();
            let (held_out, kept) =
                (0..self.len()).partition(|&index| is_dealt(index) && !needed.contains(&turns[index]));
            Fold { kept, held_out }
        };
        (0..count).map(fold).filter(|fold| count > 1 && !fold.held_out.is_empty()).collect()
    }
}

/// For each image and class, 1 if it is the image's and otherwise −1.
pub(crate) fn signs(labels: &Labels) -> Array2<f32> {
    Array2::from_shape_fn(
        (labels.len(), labels.classes),
        |(image, class)| if labels.of[image] == class { 1.0 } else { -1.0 },
    )
}
