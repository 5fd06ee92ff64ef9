//! One model, from the models of some blocks of its outputs.

use faer::{Mat, MatRef, RowRef};
use twolayer_estimators::LinearModel;
use twolayer_linalg::{stack, zeros};

use crate::error::Result;
use crate::{Calibration, Domain, Factors, Model, ModelError};

impl Model {
    /// One linear model with the outputs of several that share their features. It has intervals and
    /// factors if they share those too. Its outputs have no names, and cannot inform each other.
    ///
    /// # Errors
    /// If there is none, or they differ in their features or have kernels.
    pub fn side_by_side(parts: &[&Self]) -> Result<Self> {
        let alike = |first: &&&Self| {
            parts
                .iter()
                .all(|part| part.kernels.is_empty() && part.n_features() == first.n_features())
        };
        let first = parts.first().filter(alike).ok_or(ModelError::Inconsistent("parts"))?;
        let (centre, mut means) = (first.linear.input_means(), Vec::new());
        for part in parts {
            means.extend(part.linear.predict(RowRef::from_slice(centre).as_mat())?.row(0).iter());
        }
        let slopes = beside(&Vec::from_iter(parts.iter().map(|part| part.coefficients())));
        let model = Self::new(
            first.features.with_output_names(None),
            LinearModel::new(slopes, centre.to_vec(), means)?,
            first.input_std_devs.clone(),
            parts.iter().flat_map(|part| part.output_std_devs.iter().copied()).collect(),
        )?;
        Ok(Self { trust: shared_trust(parts), factors: shared_factors(parts), ..model })
    }
}

fn shared_trust(parts: &[&Model]) -> Option<(Domain, Calibration)> {
    let (domain, Calibration { growth, .. }) = parts[0].trust.as_ref()?;
    let (mut tables, mut doubts) = (Vec::new(), Vec::new());
    for part in parts {
        let (its_domain, calibration) = part.trust.as_ref()?;
        (its_domain == domain && calibration.growth == *growth).then_some(())?;
        tables.push(calibration.table.as_ref());
        doubts.push(calibration.doubts.as_ref());
    }
    Some((
        domain.clone(),
        Calibration { growth: *growth, table: beside(&tables), doubts: beside(&doubts) },
    ))
}

fn shared_factors(parts: &[&Model]) -> Option<Factors> {
    let first = parts[0].factors.as_ref()?;
    let mut loadings = Vec::new();
    for part in parts {
        let factors = part.factors.as_ref().filter(|found| found.rotations == first.rotations)?;
        loadings.push(factors.output_loadings.as_ref());
    }
    Some(Factors { output_loadings: stack(&loadings), curve: None, ..first.clone() })
}

/// The columns of one matrix or more, which have one height.
fn beside(parts: &[MatRef<'_, f64>]) -> Mat<f64> {
    let mut all = zeros(parts[0].nrows(), parts.iter().map(|part| part.ncols()).sum());
    let mut done = 0;
    for part in parts {
        all.subcols_mut(done, part.ncols()).copy_from(part);
        done += part.ncols();
    }
    all
}
