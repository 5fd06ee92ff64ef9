//! The tensors of a model's optional parts, and the parts from their tensors.

use std::slice;

use faer::Mat;
use twolayer_estimators::{KernelLayer, KernelModel};
use twolayer_model::{Calibration, Covariance, Domain, FactorCurve, Factors};

use super::container::Tensor::{Transposed, Vector};
use super::container::{Container, Tensor, damaged};
use crate::Fault;

type Tensors<'m> = Vec<(String, Tensor<'m>)>;

fn under<'m>(
    part: &str,
    tensors: impl IntoIterator<Item = (&'static str, Tensor<'m>)>,
) -> Tensors<'m> {
    tensors.into_iter().map(|(name, tensor)| (format!("{part}.{name}"), tensor)).collect()
}

pub(super) fn of_trust((domain, calibration): &(Domain, Calibration)) -> Tensors<'_> {
    let of_domain = [
        ("means", Vector(&domain.means)),
        ("multipliers", Vector(&domain.multipliers)),
        ("directions", Transposed(domain.directions.as_ref())),
        ("std_devs", Vector(&domain.std_devs)),
        ("limits", Vector(&domain.limits)),
    ];
    let typical = domain.typical.as_ref().map(|typical| ("typical", Vector(typical)));
    let of_calibration = [
        ("growth", Vector(&calibration.growth)),
        ("table", Transposed(calibration.table.as_ref())),
    ];
    let mut tensors = under("domain", of_domain.into_iter().chain(typical));
    let doubts = Some(calibration.doubts.as_ref()).filter(|doubts| doubts.ncols() > 0);
    let doubts = doubts.map(|doubts| ("doubts", Transposed(doubts)));
    tensors.extend(under("calibration", of_calibration.into_iter().chain(doubts)));
    tensors
}

pub(super) fn trust(file: &Container<'_>) -> Result<Option<(Domain, Calibration)>, Fault> {
    if !file.has("domain.means") {
        return Ok(None);
    }
    let domain = Domain {
        means: file.vector("domain.means")?,
        multipliers: file.vector("domain.multipliers")?,
        directions: file.transposed("domain.directions")?,
        std_devs: file.vector("domain.std_devs")?,
        limits: file.array("domain.limits")?,
        typical: file.has("domain.typical").then(|| file.array("domain.typical")).transpose()?,
    };
    let (growth, table) =
        (file.array("calibration.growth")?, file.transposed("calibration.table")?);
    let doubts = file.has("calibration.doubts").then(|| file.transposed("calibration.doubts"));
    let doubts = doubts.transpose()?.unwrap_or_else(|| Mat::zeros(2, 0));
    Ok(Some((domain, Calibration { growth, table, doubts })))
}

pub(super) fn of_kernel(
    number: usize,
    KernelModel { layer, centres, duals, reach }: &KernelModel,
) -> Tensors<'_> {
    let always = [
        ("means", Vector(&layer.means)),
        ("weights", Vector(&layer.weights)),
        ("centres", Transposed(centres.as_ref())),
        ("duals", Transposed(duals.as_ref())),
    ];
    let rotation =
        (layer.rotation.nrows() > 0).then(|| ("rotation", Transposed(layer.rotation.as_ref())));
    let reach = reach.is_finite().then(|| ("reach", Vector(slice::from_ref(reach))));
    under(&format!("kernel.{number}"), always.into_iter().chain(rotation).chain(reach))
}

pub(super) fn kernels(file: &Container<'_>) -> Result<Vec<KernelModel>, Fault> {
    let kernel = |number: usize| {
        let name = |part: &str| format!("kernel.{number}.{part}");
        let rotation = file.has(&name("rotation")).then(|| file.transposed(&name("rotation")));
        let reach = file.has(&name("reach")).then(|| file.array::<1>(&name("reach")));
        let layer = KernelLayer {
            means: file.vector(&name("means"))?,
            weights: file.vector(&name("weights"))?,
            rotation: rotation.transpose()?.unwrap_or_else(Mat::new),
        };
        Ok(KernelModel {
            layer,
            centres: file.transposed(&name("centres"))?,
            duals: file.transposed(&name("duals"))?,
            reach: reach.transpose()?.map_or(f64::INFINITY, |[reach]| reach),
        })
    };
    (0..).take_while(|number| file.has(&format!("kernel.{number}.duals"))).map(kernel).collect()
}

/// `enough` holds [`FactorCurve::enough`] as a double.
pub(super) fn of_factors<'m>(factors: &'m Factors, enough: &'m [f64]) -> Tensors<'m> {
    let always = [
        ("rotations", Transposed(factors.rotations.as_ref())),
        ("input_loadings", Transposed(factors.input_loadings.as_ref())),
        ("output_loadings", Transposed(factors.output_loadings.as_ref())),
        ("std_devs", Vector(&factors.std_devs)),
        ("vip", Vector(&factors.vip)),
    ];
    let of_curve = |curve: &'m FactorCurve| {
        [
            ("r2", Vector(&curve.r2)),
            ("r2_stderrs", Vector(&curve.stderrs)),
            ("enough", Vector(enough)),
        ]
    };
    under("factors", always.into_iter().chain(factors.curve.iter().flat_map(of_curve)))
}

pub(super) fn factors(file: &Container<'_>) -> Result<Option<Factors>, Fault> {
    if !file.has_any("factors.") {
        return Ok(None);
    }
    let curve = || -> Result<_, Fault> {
        let [enough] = file.array("factors.enough")?;
        if enough as usize as f64 != enough {
            return Err(damaged("factors.enough is no count"));
        }
        Ok(FactorCurve {
            r2: file.vector("factors.r2")?,
            stderrs: file.vector("factors.r2_stderrs")?,
            enough: enough as usize,
        })
    };
    Ok(Some(Factors {
        rotations: file.transposed("factors.rotations")?,
        input_loadings: file.transposed("factors.input_loadings")?,
        output_loadings: file.transposed("factors.output_loadings")?,
        std_devs: file.vector("factors.std_devs")?,
        vip: file.vector("factors.vip")?,
        curve: file.has_any("factors.r2").then(curve).transpose()?,
    }))
}

pub(super) fn of_covariance<'m>(part: &str, covariance: &'m Covariance) -> Tensors<'m> {
    let tensors = [
        ("means", Vector(&covariance.means)),
        ("loadings", Transposed(covariance.loadings.transpose())),
        ("noise", Vector(&covariance.noise)),
        ("inflation", Vector(slice::from_ref(&covariance.inflation))),
    ];
    under(part, tensors)
}

pub(super) fn covariance(file: &Container<'_>, part: &str) -> Result<Option<Covariance>, Fault> {
    let name = |tensor: &str| format!("{part}.{tensor}");
    if !file.has_any(&name("")) {
        return Ok(None);
    }
    Ok(Some(Covariance {
        means: file.vector(&name("means"))?,
        loadings: file.transposed(&name("loadings"))?.transpose().to_owned(),
        noise: file.vector(&name("noise"))?,
        inflation: file.array::<1>(&name("inflation"))?[0],
    }))
}
