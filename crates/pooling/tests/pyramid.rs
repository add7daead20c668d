//! Pooling against sums worked by hand.

use sparsight_pooling::*;

fn pooled(kind: Combine) -> sparsight_math::Result<Vec<f32>> {
    let mut cells = Cells::new(kind, [4, 4], 2);
    for (cell, atom, code) in [(0, 1, 1.0), (0, 1, -3.0), (0, 1, 2.0), (5, 1, 2.0), (5, 0, 5.0), (12, 0, 7.0)] {
        cells.add(cell, atom, code);
    }
    Pooling { kind, levels: vec![1, 2], ..Pooling::default() }.pyramid(&cells)
}

#[test]
fn the_centre_pools_the_middle_half() {
    let mut cells = Cells::new(Combine::Sum, [4, 4], 1);
    (0..16).for_each(|cell| cells.add(cell, 0, cell as f32));
    let pooling = Pooling { kind: Combine::Sum, levels: vec![1], centre: true, ..Pooling::default() };
    assert_eq!(pooling.pyramid(&cells).unwrap(), [120.0, 5.0 + 6.0 + 9.0 + 10.0]);
}

#[test]
fn each_atom_weighs_the_same_under_its_scope_and_keeps_its_signs() {
    let mut vector = [9.0, -16.0, 0.0, 1e4, 0.0, 0.0];
    Pooling { levels: vec![1], power: 0.5, scope: Scope::Atom, ..Pooling::default() }.normalize(&mut vector, 2);
    assert!(
        vector
            .iter()
            .zip([0.6, -0.8, 0.0, 1.0, 0.0, 0.0])
            .all(|(found, unit)| (found * 2f32.sqrt() - unit).abs() < 1e-6)
    );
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
    pooling.normalize(&mut vector, 1);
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
    assert!(pooling.pyramid(&Cells::new(Combine::Max, [4, 4], 1)).is_err());
}
