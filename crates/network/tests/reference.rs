//! The network against `transformers`, on the tiny checkpoint that `tiny/make.py` wrote.
#![cfg(test)]

use ndarray::Array3;
use sparsight_network::{Dinov2, read_checkpoint};

fn read(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/tiny/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn embeddings_match_on_the_trained_grid_and_on_another() {
    let network = Dinov2::new(&read_checkpoint(&read("config.json"), &read("model.safetensors")).unwrap()).unwrap();
    let cases: Vec<(usize, usize, Vec<f32>)> = serde_json::from_slice(&read("embeddings.json")).unwrap();
    assert_eq!(cases.len(), 2);
    for (height, width, expected) in cases {
        let image = Array3::from_shape_fn((3, height, width), |(plane, y, x)| {
            (((plane * height + y) * width + x).pow(2) % 251) as f32 / 250.0
        });
        let found = network.embed(image.view()).unwrap();
        assert!(found.len() == 64 && found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 3e-3), "{found:?}");
    }
    assert!(network.embed(Array3::ones((3, 1, 1)).view()).unwrap().iter().all(|value| value.is_finite()));
}

#[test]
fn another_architecture_or_a_cut_file_is_refused_by_name() {
    let (config, weights) = (read("config.json"), read("model.safetensors"));
    let other = String::from_utf8(config.clone()).unwrap().replace("\"gelu\"", "\"relu\"");
    assert!(read_checkpoint(other.as_bytes(), &weights).unwrap_err().to_string().contains("hidden_act"));
    assert!(
        read_checkpoint(&config, &weights[..weights.len() - 1]).unwrap_err().to_string().contains("model.safetensors")
    );
}
