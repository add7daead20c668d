//! Pooling against sums worked by hand.

use ndarray::array;
use sparsight_pooling::*;

fn pooled(kind: Combine) -> sparsight_math::Result<Vec<f32>> {
    let pooling = Pooling { kind, levels: vec![1, 2], ..Pooling::default() };
    let mut pyramid = Pyramid::new(&pooling, 4, 2)?;
    pyramid.add(0, &[1], array![[1.0, -3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0]].view())?;
    pyramid.add(5, &[1, 0], array![[2.0], [5.0]].view())?;
    pyramid.add(12, &[0], array![[7.0]].view())?;
    Ok(pyramid.into_vector())
}

#[test]
fn each_level_combines_the_magnitudes_in_its_cells() {
    assert_eq!(pooled(Combine::Max).unwrap(), [7.0, 3.0, 5.0, 3.0, 0.0, 0.0, 7.0, 0.0, 0.0, 0.0]);
    assert_eq!(pooled(Combine::Sum).unwrap(), [12.0, 8.0, 5.0, 8.0, 0.0, 0.0, 7.0, 0.0, 0.0, 0.0]);
}

#[test]
fn the_power_comes_before_the_norm_and_the_weights_after() {
    let pooling = Pooling {
        levels: vec![1, 2],
        power: 0.5,
        norm: Norm::L1,
        scope: Scope::Level,
        weights: vec![1.0, 2.0],
        ..Pooling::default()
    };
    let mut vector = [9.0, 9.0, 1.0, 0.0, 0.0];
    pooling.normalize(&mut vector);
    assert_eq!(vector, [1.0, 1.5, 0.5, 0.0, 0.0]);
}

#[test]
fn positions_on_and_past_the_edge_fall_in_the_outer_cells() {
    assert_eq!(members_by_cell(&[[0.9, 0.1], [1.0, 1.0], [-0.1, 0.5]], 2), [vec![], vec![0], vec![2], vec![1]]);
}

#[test]
fn levels_must_divide_the_grid() {
    let pooling = Pooling { levels: vec![2, 3], ..Pooling::default() };
    assert_eq!(pooling.grid(), 6);
    assert!(Pyramid::new(&pooling, 4, 1).is_err());
}
