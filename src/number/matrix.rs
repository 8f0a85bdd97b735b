//! Weights, packed so that each takes about the size of a machine number.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::double::DoubleRounding;
use super::{Envelope, Family, Flags, Format, Quantizer, Scaled, Specials, Storage, Value, literal};
use crate::base::aligned::Aligned;
use crate::base::error::Result;
use crate::base::memory;

/// Rows are kept in blocks of this many, each column by column, which is how a kernel reads them for one word.
pub const BLOCK: usize = 64;

/// What a [`Value`] that is no double takes, without its digits.
const LONG_BYTES: usize = 160;

/// Machine numbers have [`BLOCK`] zeros after the last, so that a kernel may read whole vectors.
pub enum Entries {
    Singles(Aligned<f32>),
    Doubles(Aligned<f64>),
    /// Each stands for the shortest decimal that reads back as it.
    Decimals(Aligned<f64>),
    Values(Vec<Value>),
}

/// A scalar or a vector is a matrix of one row.
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub entries: Entries,
    pub envelope: Envelope,
    /// What happened as it was rounded.
    pub flags: Flags,
    /// Its roundings that are still in use, so that the tapes of one search share them.
    roundings: Mutex<Vec<(Storage, Weak<Matrix>)>>,
    // Each of these is made when it is first needed, and shared by all the tapes that have this matrix.
    norms: OnceLock<(Vec<f64>, f64)>,
    doubles: OnceLock<Entries>,
}

impl std::fmt::Debug for Matrix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Matrix({} x {})", self.rows, self.columns)
    }
}

/// For each entry in the order in which they are kept, its position row by row.
fn positions(rows: usize, columns: usize) -> impl Iterator<Item = usize> {
    (0..rows).step_by(BLOCK).flat_map(move |first| {
        (0..columns).flat_map(move |column| (first..rows.min(first + BLOCK)).map(move |row| row * columns + column))
    })
}

fn padded<T: Copy + Default>(len: usize, numbers: impl Iterator<Item = T>) -> Result<Aligned<T>> {
    memory::require(len * size_of::<T>(), || format!("{len} weights"))?;
    Ok(Aligned::collect(len + BLOCK, T::default(), numbers.chain([T::default(); BLOCK])))
}

fn decimal(double: f64) -> Value {
    if double == 0.0 { Value::Double(double) } else { literal::parse(&format!("{double:e}")).unwrap_or(Value::NAN) }
}

impl Entries {
    /// The narrowest that hold `values`, all of which are within `envelope`.
    fn pack(len: usize, envelope: Envelope, values: impl Iterator<Item = Value>) -> Result<Self> {
        if envelope.within(&Envelope::F32) {
            return padded(len, values.map(|value| value.approximate() as f32)).map(Self::Singles);
        }
        if envelope.within(&Envelope::F64) {
            return padded(len, values.map(|value| value.approximate())).map(Self::Doubles);
        }
        let digits = usize::try_from(envelope.bits / 8).ok().filter(|bytes| *bytes < 1 << 20).unwrap_or(0);
        memory::require(len * (LONG_BYTES + digits), || format!("{len} weights of more bits than a double has"))?;
        Ok(Self::Values(values.collect()))
    }
}

impl Matrix {
    fn of(rows: usize, columns: usize, entries: Entries, envelope: Envelope) -> Self {
        let (roundings, norms, doubles) = Default::default();
        Self { rows, columns, entries, envelope, flags: Flags::empty(), roundings, norms, doubles }
    }

    /// `value` gives the entry at each position, counted row by row.
    pub fn new(rows: usize, columns: usize, value: impl Fn(usize) -> Value) -> Result<Self> {
        let envelope = Envelope::of_all((0..rows * columns).map(&value));
        let entries = Entries::pack(rows * columns, envelope, positions(rows, columns).map(value))?;
        Ok(Self::of(rows, columns, entries, envelope))
    }

    /// Of the shortest decimals that read back as `doubles`, which are given row by row.
    pub fn of_decimals(rows: usize, columns: usize, doubles: &[f64]) -> Result<Self> {
        let entries = padded(doubles.len(), positions(rows, columns).map(|position| doubles[position]))?;
        // The sign of a zero keeps this envelope out of `exact`, whose rounding drops it.
        Ok(Self::of(rows, columns, Entries::Decimals(entries), Envelope::of(&Format::UNROUNDED)))
    }

    pub fn len(&self) -> usize {
        self.rows * self.columns
    }

    #[inline]
    fn kept(&self, at: usize) -> Value {
        match &self.entries {
            Entries::Singles(singles) => Value::Double(singles[at].into()),
            Entries::Doubles(doubles) => Value::Double(doubles[at]),
            Entries::Decimals(doubles) => decimal(doubles[at]),
            Entries::Values(values) => values[at].clone(),
        }
    }

    /// Where an entry is kept.
    #[inline(always)]
    pub fn place(&self, row: usize, column: usize) -> usize {
        let first = row - row % BLOCK;
        first * self.columns + column * BLOCK.min(self.rows - first) + row % BLOCK
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Value> + Clone {
        (0..self.columns).map(move |column| self.kept(self.place(row, column)))
    }

    /// The entry at a position, counted row by row.
    pub fn get(&self, position: usize) -> Value {
        self.kept(self.place(position / self.columns, position % self.columns))
    }

    /// Row by row.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        (0..self.rows).flat_map(|row| self.row(row))
    }

    /// The entries, with any singles widened.
    pub fn as_doubles(&self) -> &Entries {
        let Entries::Singles(singles) = &self.entries else { return &self.entries };
        let widened = singles.iter().map(|single| f64::from(*single));
        self.doubles.get_or_init(|| Entries::Doubles(Aligned::collect(singles.len(), 0.0, widened)))
    }

    /// Fills `doubles` with about the entries of a column, from `row` on, but within its block.
    #[inline(always)]
    pub fn column(&self, row: usize, column: usize, doubles: &mut [f64]) {
        let start = self.place(row, column);
        let part = start..start + doubles.len();
        match &self.entries {
            Entries::Singles(all) => {
                doubles.iter_mut().zip(&all[part]).for_each(|(slot, single)| *slot = (*single).into())
            }
            Entries::Doubles(all) | Entries::Decimals(all) => doubles.copy_from_slice(&all[part]),
            Entries::Values(all) => {
                doubles.iter_mut().zip(&all[part]).for_each(|(slot, value)| *slot = value.approximate())
            }
        }
    }

    /// The sum of the magnitudes in each row, and the least magnitude that is not 0, as doubles.
    pub fn norms(&self) -> &(Vec<f64>, f64) {
        self.norms.get_or_init(|| self.measure())
    }

    fn measure(&self) -> (Vec<f64>, f64) {
        let mut sums = vec![0.0; self.rows];
        let mut least = f64::INFINITY;
        let mut entries = [0.0; BLOCK];
        for (position, block) in sums.chunks_mut(BLOCK).enumerate() {
            for column in 0..self.columns {
                self.column(position * BLOCK, column, &mut entries[..block.len()]);
                for (sum, size) in block.iter_mut().zip(entries.map(f64::abs)) {
                    *sum += size;
                    least = if size > 0.0 && size < least { size } else { least };
                }
            }
        }
        (sums, least)
    }

    /// As `storage` keeps it, which must not be stochastic.
    pub fn stored(self: &Arc<Self>, storage: &Storage) -> Result<Arc<Self>> {
        // Only in these formats is every number of the envelope a number of the format.
        let is_plain = matches!(storage, Storage::Plain(Format { family: Family::Float(float), flush: false, .. })
    if float.specials == Specials::Ieee);
        if is_plain && self.envelope.within(&Envelope::of(&storage.format())) {
            return Ok(self.clone());
        }
        let mut roundings = self.roundings.lock().unwrap_or_else(PoisonError::into_inner);
        roundings.retain(|known| known.1.strong_count() > 0);
        if let Some(rounded) = roundings.iter().find(|known| known.0 == *storage).and_then(|known| known.1.upgrade()) {
            return Ok(rounded);
        }
        let rounded = Arc::new(match storage {
            Storage::Plain(format) => self.round(format)?,
            Storage::Scaled(scaled) => self.round(&Format::FP32)?.scale(scaled)?,
        });
        roundings.push((*storage, Arc::downgrade(&rounded)));
        Ok(rounded)
    }

    /// What a program reads back as doubles, once its doubles are printed with so many decimal `places`.
    pub fn printed(&self, places: usize) -> Result<Self> {
        /// No double has more.
        const MOST_PLACES: usize = 1074;
        Self::new(self.rows, self.columns, |position| {
            let value = self.get(position);
            let text = format!("{:.*}", places.min(MOST_PLACES), value.approximate());
            // A weight beyond the doubles is left to overflow as it would.
            text.parse().ok().filter(|double: &f64| double.is_finite()).map_or(value, Value::Double)
        })
    }

    /// For a matrix in fp32.
    fn scale(self, scaled: &Scaled) -> Result<Self> {
        let mut singles: Vec<f32> = self.values().map(|value| value.approximate() as f32).collect();
        let mut flags = self.flags;
        if singles.iter().any(|single| scaled.overflows(*single, 0)) {
            flags |= Flags::OVERFLOW;
        }
        Quantizer::new(scaled).apply(&mut singles, self.columns, None);
        let matrix = Self::new(self.rows, self.columns, |position| Value::Double(singles[position].into()))?;
        Ok(Self { flags, ..matrix })
    }

    fn round(&self, format: &Format) -> Result<Self> {
        // A grid takes a few reference operations to make.
        let grid = (self.len() > 16).then(|| DoubleRounding::new(format));
        if let (Some(grid), Entries::Singles(singles)) = (&grid, &self.entries)
            && let Some(rounded) = self.round_singles(&singles[..self.len()], grid)?
        {
            return Ok(rounded);
        }
        let round = |at: usize| match (&grid, &self.entries) {
            (None, _) => format.round(&self.kept(at), 0),
            (Some(grid), Entries::Decimals(doubles)) => round_decimal(grid, doubles[at]),
            (Some(grid), _) => grid.round_constant(&self.kept(at)),
        };
        let mut flags = Flags::empty();
        let mut envelope = Envelope::ZERO;
        let values = (0..self.len()).map(round).map(|(value, raised)| {
            flags |= raised;
            envelope = envelope.union(Envelope::of_value(&value));
            value
        });
        let entries = Entries::pack(self.len(), self.envelope.rounded(format), values)?;
        let rounded = Self { flags, ..Self::of(self.rows, self.columns, entries, envelope) };
        // A wide format may have been given only short numbers.
        if matches!(rounded.entries, Entries::Values(_)) && envelope.within(&Envelope::F64) {
            let entries = Entries::pack(self.len(), envelope, (0..self.len()).map(|at| rounded.kept(at)))?;
            return Ok(Self { entries, ..rounded });
        }
        Ok(rounded)
    }

    /// The usual case, in a tight loop. `None` unless every result is a single too.
    fn round_singles(&self, singles: &[f32], grid: &DoubleRounding) -> Result<Option<Self>> {
        let mut kept = padded(singles.len(), singles.iter().copied())?;
        let (mut flags, mut envelope) = (Flags::empty(), Envelope::ZERO);
        for single in &mut kept[..singles.len()] {
            let Some((double, raised)) = grid.round_double((*single).into()) else { return Ok(None) };
            *single = double as f32;
            if f64::from(*single) != double {
                return Ok(None);
            }
            flags |= raised;
            envelope = envelope.union(Envelope::of_double(double));
        }
        Ok(Some(Self { flags, ..Self::of(self.rows, self.columns, Entries::Singles(kept), envelope) }))
    }
}

/// A decimal lies strictly between the neighbours of its double. If those round alike, so does the decimal.
fn round_decimal(grid: &DoubleRounding, double: f64) -> (Value, Flags) {
    if grid.format == Format::FP64 {
        return (Value::Double(double), Flags::empty());
    }
    let [below, above] = [double.next_down(), double.next_up()].map(|neighbour| grid.round_exact(neighbour, 0));
    match (below, above) {
        (Some((low, low_flags)), Some((high, high_flags)))
            if double != 0.0 && low.to_bits() == high.to_bits() && (low_flags | high_flags).is_empty() =>
        {
            (Value::Double(low), low_flags)
        }
        _ => grid.format.round(&decimal(double), 0),
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::number::samples;

    fn assert_rounds_as_the_reference(matrix: Matrix, values: &[Value], format: &Format) {
        assert!(matrix.values().zip(values).all(|(got, want)| got.identical(want)));
        let rounded = Arc::new(matrix).stored(&Storage::Plain(*format)).unwrap();
        let (want, flags): (Vec<Value>, Vec<Flags>) = values.iter().map(|value| format.round(value, 0)).unzip();
        for (position, want) in want.iter().enumerate() {
            assert!(rounded.get(position).identical(want), "{:?} in {format:?}", values[position]);
        }
        assert_eq!(rounded.flags, flags.into_iter().collect(), "{format:?}");
        assert_eq!(rounded.envelope, want.iter().map(Envelope::of_any).fold(Envelope::ZERO, Envelope::union));
    }

    #[test]
    fn packed_weights_round_as_each_does_alone() {
        for mut rng in (0..300).map(samples::rng) {
            let [format, source] = [(); 2].map(|()| samples::format(&samples::format_name(&mut rng)).for_constants());
            let (rows, columns) = *[(1, 5), (3, 30), (70, 2), (130, 1)].choose(&mut rng).unwrap();
            let values = std::iter::repeat_with(|| samples::value(&mut rng, &source)).filter(Value::is_finite);
            let values: Vec<Value> = values.take(rows * columns).collect();
            assert_rounds_as_the_reference(
                Matrix::new(rows, columns, |at| values[at].clone()).unwrap(),
                &values,
                &format,
            );

            let mut text = || {
                let digits =
                    rng.random_range(-9999..9999) * *[0, 1, 1, 125, 99_999_999_977i64].choose(&mut rng).unwrap();
                format!("{digits}.0e{}", rng.random_range(-12..4))
            };
            let texts: Vec<String> = (0..rows * columns).map(|_| text()).collect();
            let doubles: Vec<f64> = texts.iter().map(|text| literal::as_shortest(text).unwrap()).collect();
            let values: Vec<Value> = texts.iter().map(|text| literal::parse(text).unwrap()).collect();
            assert_rounds_as_the_reference(Matrix::of_decimals(rows, columns, &doubles).unwrap(), &values, &format);
        }
    }

    #[test]
    fn only_a_decimal_that_its_double_gives_back_is_packed() {
        for text in ["0.10000000000000001", "1e-400", "1e400", "9007199254740993", "-0", "4.9e-324", "nan"] {
            assert_eq!(literal::as_shortest(text), None, "{text}");
        }
        for text in ["0.1", "-0.0", "0", "1200", "0.30000000000000004", "+1.50E-7"] {
            assert_eq!(literal::as_shortest(text).map(f64::to_bits), text.parse().ok().map(f64::to_bits), "{text}");
        }
    }
}
