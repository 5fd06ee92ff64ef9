//! What a fold remembers between visits. It costs much to find, and little to keep.

use std::sync::Arc;

use faer::Mat;
use twolayer_estimators::KernelLayer;
use twolayer_spectral::Svd;

use crate::first_layer::FirstLayer;
use crate::memo::Memo;
use crate::recipe::{Base, Fill, Layer, Metric};

#[derive(Default)]
pub(crate) struct Learned {
    pub(crate) layers: Memo<(Base, Layer, f64), Vec<FirstLayer>>,
    pub(crate) kernel_layers: Memo<(Base, Metric), KernelLayer>,
    pub(crate) kernel_penalties: Memo<(Fill, KernelLayer), f64>,
    /// For each `Fill` after the first, the changes to each pattern of missing cells.
    pub(crate) fills: Memo<(), Vec<Vec<Mat<f64>>>>,
    /// By the layer and the number of rows, which tells the real ones from their summary. Every
    /// fill has the same inputs, and so shares these.
    pub(crate) decompositions: Memo<(FirstLayer, usize), Arc<Svd>>,
}

impl Learned {
    /// The layers of the bases that have been used.
    pub(crate) fn base_layers(&self) -> Vec<FirstLayer> {
        let layers = self.layers.entries();
        let plain = layers.iter().filter(|((_, layer, _), _)| *layer == Layer::Plain);
        plain.map(|(_, own)| own[0].clone()).collect()
    }

    /// Drops the decompositions behind other layers than these and the bases'.
    pub(crate) fn keep_decompositions(&self, layers: &[&FirstLayer]) {
        let bases = self.base_layers();
        self.decompositions
            .entries()
            .retain(|((layer, _), _)| layers.contains(&layer) || bases.contains(layer));
    }

    /// Keeps as many of the bases' decompositions as have no more cells than this.
    pub(crate) fn trim(&self, mut cells: usize) {
        self.keep_decompositions(&[]);
        self.decompositions.entries().retain(|(_, svd)| {
            let own = (svd.left.nrows() + svd.right.nrows()) * svd.values.len();
            cells.checked_sub(own).map(|left| cells = left).is_some()
        });
    }
}
