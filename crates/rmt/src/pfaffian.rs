use faer::c64;

/// A complex antisymmetric matrix of even size. Only the part above the diagonal is stored, by
/// rows, with real and imaginary parts apart so that the elimination vectorises.
pub(crate) struct Antisymmetric {
    size: usize,
    re: Vec<f64>,
    im: Vec<f64>,
}

impl Antisymmetric {
    /// From `entry(i, j)` for i < j.
    pub(crate) fn from_fn(size: usize, entry: impl Fn(usize, usize) -> c64) -> Self {
        let mut matrix = Self { size, re: vec![0.0; size * size], im: vec![0.0; size * size] };
        for i in 0..size {
            (i + 1..size).for_each(|j| matrix.set(i, j, entry(i, j)));
        }
        matrix
    }

    /// The logarithm of the Pfaffian, by elimination with pivoting. `√det` would lose its sign.
    pub(crate) fn ln_pfaffian(mut self) -> c64 {
        let size = self.size;
        let mut logarithm = c64::new(0.0, 0.0);
        for k in (0..size).step_by(2) {
            let strength = |j| self.get(k, j).norm_sqr();
            let best = (k + 2..size)
                .fold(k + 1, |best, j| if strength(j) > strength(best) { j } else { best });
            if strength(best) == 0.0 {
                return c64::new(f64::NEG_INFINITY, 0.0);
            }
            if best != k + 1 {
                self.swap(k, k + 1, best);
                logarithm.im += std::f64::consts::PI;
            }
            let pivot = self.get(k, k + 1);
            logarithm += pivot.ln();
            let inverse = pivot.inv();
            for i in k + 2..size {
                self.eliminate(i, k, self.get(k + 1, i) * inverse, self.get(k, i) * inverse);
            }
        }
        logarithm
    }

    /// `row i += a · row k − b · row (k + 1)`, right of the diagonal.
    fn eliminate(&mut self, i: usize, k: usize, a: c64, b: c64) {
        let (size, length) = (self.size, self.size - i - 1);
        let (above_re, re) = self.re.split_at_mut(i * size + i + 1);
        let (above_im, im) = self.im.split_at_mut(i * size + i + 1);
        let (re, im) = (&mut re[..length], &mut im[..length]);
        let [p, q] = [k, k + 1].map(|row| row * size + i + 1);
        let (p_re, p_im) = (&above_re[p..][..length], &above_im[p..][..length]);
        let (q_re, q_im) = (&above_re[q..][..length], &above_im[q..][..length]);
        for j in 0..length {
            re[j] += (a.re * p_re[j] - a.im * p_im[j]) - (b.re * q_re[j] - b.im * q_im[j]);
            im[j] += (a.re * p_im[j] + a.im * p_re[j]) - (b.re * q_im[j] + b.im * q_re[j]);
        }
    }

    /// Exchanges the indices `a < b` in the part that starts at row `from`.
    fn swap(&mut self, from: usize, a: usize, b: usize) {
        for other in (from..self.size).filter(|&other| other != a && other != b) {
            let (at_a, at_b) = (self.get(other, a), self.get(other, b));
            self.set(other, a, at_b);
            self.set(other, b, at_a);
        }
        self.set(a, b, -self.get(a, b));
    }

    fn get(&self, i: usize, j: usize) -> c64 {
        if i > j {
            -self.get(j, i)
        } else {
            c64::new(self.re[i * self.size + j], self.im[i * self.size + j])
        }
    }

    fn set(&mut self, i: usize, j: usize, value: c64) {
        if i > j {
            return self.set(j, i, -value);
        }
        (self.re[i * self.size + j], self.im[i * self.size + j]) = (value.re, value.im);
    }
}
