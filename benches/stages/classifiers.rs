//! Kernels and classifiers.

use anyhow::Result;
use linfa::traits::Fit;
use ndarray::{Array1, s};
use serde_json::json;
use sparsight_classify::{Classifier, Labels, LcMtjsr, Loss, Queries, Svm};
use sparsight_kernels::{Comparison, Scale};
use sparsight_math::matrix::gather_rows;
use sparsight_math::vector::argmax;

use crate::Bench;
use crate::record::{Record, Work, timed};

fn labels(bench: &Bench) -> Result<Labels> {
    let labels = bench.plan.splits[0].train.iter().map(|&image| bench.dataset.samples[image].label).collect();
    Ok(Labels::new(labels, bench.dataset.classes.len())?)
}

fn as_array(labels: &Labels) -> Array1<u64> {
    labels.as_slice().iter().map(|&label| label as u64).collect()
}

pub fn svm(bench: &Bench, record: &mut Record) -> Result<()> {
    let (all, every_label) = (bench.vectors(&bench.model("scspm")?, &bench.plan.splits[0].train)?, labels(bench)?);
    for each in [3, 30] {
        let sample = every_label.sample(each * every_label.classes());
        let (vectors, labels) = (gather_rows(all.view(), &sample), every_label.select(&sample)?);
        let (count, length) = vectors.dim();
        // Half of the Gram matrix, and the weights from the dual.
        let work = Work::Operations(count * length * (count + 2 * labels.classes()));
        let planes = record.time("Linear SVM", &format!("{count} × {length}"), work, || {
            Ok(Svm::default().fit_linear(vectors.view(), &labels, 0)?.value)
        })?;
        record.save("svm-weights", &planes.weights).and(record.save("svm-bias", &planes.bias))?;
    }
    record.save("vectors", &all).and(record.save("labels", &as_array(&every_label)))?;

    // linfa-svm builds its kernel anew for each class, so it gets ten classes, and is asked about the others' images.
    let (vectors, labels) = (all.slice(s![..300, ..]), Labels::new(every_label.as_slice()[..300].to_vec(), 10)?);
    let (planes, ours) =
        timed(|| Ok(Svm { loss: Loss::Hinge, ..Svm::default() }.fit_linear(vectors, &labels, 0)?.value))?;
    let records = ndarray16::Array2::from_shape_fn(vectors.dim(), |place| vectors[place]);
    let train = |class: usize| {
        let data = linfa::Dataset::new(
            records.clone(),
            labels.as_slice().iter().map(|&label| label == class).collect::<ndarray16::Array1<_>>(),
        );
        Ok(linfa_svm::Svm::<f32, bool>::params()
            .pos_neg_weights(5.0, 5.0)
            .eps(0.01)
            .shrinking(false)
            .linear_kernel()
            .fit(&data)?)
    };
    let (peers, theirs) = timed(|| (0..10).map(train).collect::<Result<Vec<_>>>())?;
    let agrees = |image: &usize| {
        let query = ndarray16::Array1::from_iter(all.row(*image).iter().copied());
        let peer: Vec<f32> = peers.iter().map(|peer| peer.weighted_sum(&query) - peer.rho).collect();
        argmax(&peer) == argmax(&(all.row(*image).dot(&planes.weights) + &planes.bias).to_vec())
    };
    record.note(
        "linfa",
        json!({ "ours": ours, "theirs": theirs, "agreement": (300..500).filter(agrees).count() as f64 / 200.0 }),
    );
    Ok(())
}

pub fn kernels(bench: &Bench, record: &mut Record) -> Result<()> {
    let (model, every_label, split) = (bench.model("spm")?, labels(bench)?, &bench.plan.splits[0]);
    let sample = every_label.sample(15 * every_label.classes());
    let (labels, images) =
        (every_label.select(&sample)?, sample.iter().map(|&index| split.train[index]).collect::<Vec<_>>());
    let (train, test) = (bench.vectors(&model, &images)?, bench.vectors(&model, &split.test)?);
    for (rows, columns) in [(32, 32), (384, train.nrows())] {
        // A difference, a sum, a product, a quotient and the total, for each bin.
        let (work, input) = (
            Work::Operations(5 * rows * columns * train.ncols()),
            format!("{rows} × {columns} of {} bins", train.ncols()),
        );
        let distances = record.time("χ²", &input, work, || {
            Ok(Comparison::Chi2.between(train.slice(s![..rows, ..]), train.slice(s![..columns, ..]))?)
        })?;
        record.save("chi2", &distances)?;
    }
    let mut kernel = Comparison::Chi2.among(train.view(), || true)?;
    let scale = Scale::of_distances(kernel.view());
    scale.apply_all(&mut kernel);
    let cross = Comparison::Chi2.between(test.view(), train.view())?.mapv(|distance| scale.apply(distance));
    for count in [10, test.nrows()] {
        let queries = [Queries { cross: cross.slice(s![..count, ..]).to_owned(), own: Array1::ones(count) }];
        let classify = || {
            Ok(Classifier::LcMtjsr(LcMtjsr::default())
                .fit(vec![kernel.clone()], &labels, 0)?
                .value
                .scores(&queries)?
                .value)
        };
        // The inverse in double precision, and two products for each query.
        let work = Work::Operations(kernel.len() * (2 * kernel.nrows() + 4 * count));
        let scores =
            record.time("LC-MTJSR", &format!("{} training, {count} queries", kernel.nrows()), work, classify)?;
        record.save("scores", &scores)?;
    }
    record.note("lc-mtjsr lambda", json!(LcMtjsr::default().sparse.lambda));
    record.save("kernel-labels", &as_array(&labels))?;
    [("histograms", &train), ("kernel", &kernel), ("cross", &cross)]
        .into_iter()
        .try_for_each(|(name, array)| record.save(name, array))
}
