//! The kernel of a scaled format.

use super::carrier::Carrier;
use super::simd::Isa;
use crate::exec::domain::Number;
use crate::number::Quantizer;
use crate::number::random::Stream;

pub struct Scale {
    pub quantizer: Quantizer,
    pub columns: usize,
}

impl Scale {
    /// Every number is one of fp32. Under `sr` there is a stream for each lane.
    pub fn run<N: Number>(&self, isa: Isa, numbers: &[N], lanes: usize, streams: &[Stream], result: &mut [N]) {
        f32::with_scratch(numbers.len() / lanes, |singles| {
            let singles = &mut singles[..numbers.len() / lanes];
            for lane in 0..lanes {
                isa.run(
                    #[inline(always)]
                    || take(&numbers[lane..], lanes, singles),
                );
                self.apply(isa, singles, streams.get(lane).copied());
                isa.run(
                    #[inline(always)]
                    || put(singles, lanes, &mut result[lane..]),
                );
            }
        });
    }

    /// For one word, whose singles need no scratch.
    pub fn run_alone<T: Carrier>(&self, isa: Isa, numbers: &[T], streams: &[Stream], result: &mut [T]) {
        let Some(([numbers, _], singles)) = T::as_singles([numbers; 2], result) else {
            return self.run(isa, numbers, 1, streams, result);
        };
        singles.copy_from_slice(numbers);
        self.apply(isa, singles, streams.first().copied());
    }

    fn apply(&self, isa: Isa, singles: &mut [f32], stream: Option<Stream>) {
        isa.run(
            #[inline(always)]
            || self.quantizer.apply(singles, self.columns, stream),
        );
    }
}

#[inline(always)]
fn take<N: Number>(numbers: &[N], lanes: usize, singles: &mut [f32]) {
    let take = |(single, number): (&mut f32, &N)| *single = number.approximate() as f32;
    if lanes == 1 {
        singles.iter_mut().zip(numbers).for_each(take);
    } else {
        singles.iter_mut().zip(numbers.iter().step_by(lanes)).for_each(take);
    }
}

#[inline(always)]
fn put<N: Number>(singles: &[f32], lanes: usize, numbers: &mut [N]) {
    let put = |(single, number): (&f32, &mut N)| *number = N::from_double((*single).into());
    if lanes == 1 {
        singles.iter().zip(numbers).for_each(put);
    } else {
        singles.iter().zip(numbers.iter_mut().step_by(lanes)).for_each(put);
    }
}
