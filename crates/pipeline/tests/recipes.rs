//! Reading recipes.

use sparsight_pipeline::{Recipe, Result, preset};

fn slsc(overrides: &[&str]) -> Result<Recipe> {
    Recipe::parse(preset("slsc")?, &overrides.iter().map(|text| (*text).to_owned()).collect::<Vec<_>>())
}

#[test]
fn a_wrong_setting_is_named_with_what_it_may_be() {
    for (setting, expected) in [
        ("classifier.cost=1", "unknown setting classifier.cost; "),
        ("max_side=9", "did you mean 'image.max_side'"),
        ("classifier.tolerence=1", "did you mean 'tolerance'? Or choose from kind, c,"),
        ("channels.sfit.encoder.atoms=9", "channels.sfit; did you mean 'sift'"),
        ("image.crop=0.5,0,0.4,1", "image.crop must be"),
        ("channels.sift.encoder.kind=fisher", "pooling.kind must be \"sum\""),
        ("classifier.cost=[1,2]", "unknown setting classifier.cost"),
        ("imag.max_side=1", "unknown setting imag; did you mean 'image'"),
        ("classifier.c=-1", "classifier.c must be from 0.000001 to 1000000, got -1"),
        ("classifier.c=[1,nan]", "classifier.c must be from"),
        ("classifier.c=[]", "classifier.c: lists must give"),
        ("classifier.c=high", "classifier.c: invalid type: string \"high\", expected a number"),
        ("classifier.kind=tree", "unknown value 'tree'; choose from svm"),
        ("image.max_side=0", "image.max_side must be from 8"),
        ("channels.sift.encoder.atoms=-3", "channels.sift.encoder.atoms: invalid value"),
        ("channels.sift.encoder.cells=3", "channels.sift.pooling.levels must be divisors of encoder.cells"),
        ("channels.sift.descriptor.step=0", "channels.sift.descriptor.step must be from 1"),
        ("channels.sift.pooling.levels=[0]", "channels.sift.pooling.levels must be"),
        ("channels.sift.kernel=matching", "channels.sift.kernel must be"),
        ("channels.other.kernel=chi2", "channels.other"),
        ("version=2", "later Sparsight"),
        ("classifier", "KEY=VALUE"),
    ] {
        let error = slsc(&[setting]).unwrap_err();
        assert!(error.is_wrong_call() && error.to_string().contains(expected), "{setting}: {error}");
    }
}

#[test]
fn a_new_kind_starts_from_its_own_defaults_whatever_the_order() {
    let recipe =
        slsc(&["classifier.lambda=0.1,1", "classifier.kind=lc-mtjsr", "classifier.penalty=[\"group\",\"quadratic\"]"])
            .unwrap();
    assert_eq!((recipe.classifier.kind().as_str(), recipe.classifier.candidates().len()), ("lc-mtjsr", 4));
    assert_eq!(Recipe::parse(&recipe.to_toml(), &[]).unwrap(), recipe);
}

#[test]
fn words_may_be_in_any_case_and_file_names_keep_theirs() {
    let shouted = preset("slsc").unwrap().replace("\"joint\"", "\"Joint\"");
    assert_eq!(Recipe::parse(&shouted, &["classifier.kind=SVM".into()]).unwrap(), slsc(&[]).unwrap());
    assert!(slsc(&["channels.given.distances=Colour.NPY"]).unwrap().to_toml().contains("Colour.NPY"));
}

#[test]
fn a_channel_cannot_be_named_as_a_path() {
    let text = preset("slsc").unwrap().replace("channels.sift", "channels.\"../sift\"");
    assert!(Recipe::parse(&text, &[]).unwrap_err().to_string().contains("a channel's name"));
}
