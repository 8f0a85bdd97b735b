//! `MatMul`, `Gemm` and `Einsum`.

use itertools::Itertools;

use super::operation::{Operation, misfit};
use crate::base::error::{Result, bail};
use crate::import::builder::Value;
use crate::import::onnx::flow::{Flow, Time};
use crate::number::Op;

impl Operation<'_, '_> {
    pub(super) fn matmul(&mut self, a: Flow, b: Flow) -> Result<Flow> {
        let (a, b) = (self.reader.in_its_place(a)?, self.reader.in_its_place(b)?);
        let [left, right] = [a.rank(), b.rank()];
        if left.min(right) == 0 {
            return Err(misfit());
        }
        a.require_within_step(&[left - 1])?;
        b.require_within_step(&[right.max(2) - 2])?;
        // The axes of the result, as if both were matrices. A vector then loses the one that it has gained.
        let rank = left.max(right).max(2);
        let time = a.time.moved(|axis| axis + rank - left).with(b.time.moved(|axis| axis + rank - right))?;
        let in_batch =
            |own: usize| time.axis().filter(|axis| axis + 2 < rank).and_then(|axis| (axis + own).checked_sub(rank));
        let (first, second) =
            (self.at_one_step(&a.value, in_batch(left))?, self.at_one_step(&b.value, in_batch(right))?);
        let time = time.moved(|axis| axis - usize::from(left == 1 && axis == rank - 1));
        Ok(Flow { value: self.reader.builder.matmul(&first, &second)?, time })
    }

    pub(super) fn gemm(&mut self) -> Result<Flow> {
        let mut factors = Vec::new();
        for (index, flag) in ["transA", "transB"].into_iter().enumerate() {
            let flow = self.flow(index)?;
            if flow.rank() != 2 {
                bail!("it is supported only for two matrices; export it as a MatMul and an Add");
            }
            factors.push(self.transposed(&flow, if self.node.is_set(flag) { &[1, 0] } else { &[0, 1] })?);
        }
        let scaled = |this: &mut Self, name: &str, flow: Flow| match this.node.float(name).unwrap_or(1.0) {
            1.0 => Ok(flow),
            factor => this.joined("Mul", vec![Value::scalar(factor.into()).into(), flow]),
        };
        let product = self.matmul(factors[0].clone(), factors[1].clone())?;
        let product = scaled(self, "alpha", product)?;
        if !self.has(2) || self.node.float("beta") == Some(0.0) {
            return Ok(product);
        }
        let bias = scaled(self, "beta", self.flow(2)?)?;
        self.joined("Add", vec![product, bias])
    }

    /// Of one operand or two. The terms of a sum come in the order of the first operand's axes.
    pub(super) fn einsum(&mut self) -> Result<Flow> {
        let equation = self.node.text("equation").ok_or_else(misfit)?.replace(' ', "");
        let (sources, target) =
            equation.split_once("->").map_or((&*equation, None), |(sources, target)| (sources, Some(target)));
        let flows: Vec<Flow> = (0..self.inputs.len()).map(|index| self.flow(index)).try_collect()?;
        // The axes of an ellipsis are called by digits, from the last.
        let dots = |count: usize| (0..count.min(9) as u8).rev().map(|axis| char::from(b'0' + axis)).collect::<String>();
        let spelt = |(text, flow): (&str, &Flow)| {
            text.replace("...", &dots((flow.rank() + 3).saturating_sub(text.len()))).chars().collect_vec()
        };
        let letters = sources.split(',').zip(&flows).map(spelt).collect_vec();
        let all = || letters.iter().flatten().copied();
        let ellipsis = dots(all().filter(char::is_ascii_digit).unique().count());
        let once = all()
            .filter(|letter| letter.is_alphabetic() && all().filter(|other| other == letter).count() == 1)
            .sorted();
        let target = target.map_or_else(
            || ellipsis.chars().chain(once).collect_vec(),
            |target| target.replace("...", &ellipsis).chars().collect(),
        );
        let is_plain =
            letters.iter().zip(&flows).all(|(own, flow)| own.len() == flow.rank() && own.iter().all_unique());
        let is_whole = sources.split(',').count() == flows.len()
            && target.iter().all_unique()
            && target.iter().all(|letter| all().contains(letter));
        if !is_plain || !is_whole || !(1..=2).contains(&flows.len()) {
            bail!("it is supported for one operand or two, with no letter twice in one");
        }
        let of_last = &letters[flows.len() - 1];
        let summed = letters[0]
            .iter()
            .copied()
            .filter(|letter| !target.contains(letter) && (flows.len() == 1 || of_last.contains(letter)))
            .collect_vec();
        let is_own = |side: usize, letter: &char| flows.len() == 2 && !letters[1 - side].contains(letter);
        let [rows, columns] =
            [0, 1].map(|side| target.iter().copied().filter(|letter| is_own(side, letter)).collect_vec());
        let batch =
            target.iter().copied().filter(|letter| !rows.contains(letter) && !columns.contains(letter)).collect_vec();

        let mut operands = Vec::new();
        for ((own, flow), groups) in letters.iter().zip(flows).zip([[&rows, &summed], [&summed, &columns]]) {
            let wanted = [&batch[..], groups[0], groups[1]].concat();
            let rest = own.iter().filter(|letter| !wanted.contains(letter));
            let order = wanted
                .iter()
                .chain(rest)
                .filter_map(|letter| own.iter().position(|other| other == letter))
                .collect_vec();
            let flow = self.transposed(&flow, &order)?;
            let flow = self.reader.in_its_place(flow)?;
            let alone = (if letters.len() == 1 { batch.len() } else { wanted.len() }..own.len()).collect_vec();
            flow.require_within_step(&alone)?;
            let flow = flow.with(self.reader.builder.reduce(Op::Add, &flow.value, &alone)?);
            let dims = self.dims(&flow);
            let (of_batch, of_groups) = dims[..wanted.len()].split_at(batch.len());
            let (first, second) = of_groups.split_at(groups[0].len());
            let matrices = [of_batch, &[first.iter().product(), second.iter().product()]].concat();
            // The steps may be one of several axes of the rows, so they are merged only here, where that is 1.
            let merged = match flow.time {
                Time::Along(along) if along.axis >= batch.len() => {
                    let side = usize::from(along.axis >= batch.len() + first.len());
                    let mut matrices = matrices;
                    matrices[batch.len() + side] /= dims[along.axis];
                    Flow { value: flow.value.reshaped(matrices), time: flow.time.moved(|_| batch.len() + side) }
                }
                _ => self.reshaped(&flow, matrices)?,
            };
            let letter = flow.time.axis().map(|axis| wanted[axis]);
            operands.push((merged, flow.value.dims()[batch.len()..wanted.len()].to_vec(), letter));
        }
        let (mut result, mut dims) = (operands[0].0.clone(), Vec::new());
        if let [(a, of_a, _), (b, of_b, _)] = operands.as_slice() {
            result = self.matmul(a.clone(), b.clone())?;
            dims = [&of_a[..rows.len()], &of_b[summed.len()..]].concat();
        }
        let (have, letter) = ([batch.clone(), rows, columns].concat(), operands.iter().find_map(|operand| operand.2));
        let place = |letter: char| {
            have.iter().position(|other| *other == letter).expect("each letter of the result is somewhere")
        };
        let value = result.value.reshaped([&result.value.dims()[..batch.len()], &dims].concat());
        let result = Flow { value, time: result.time.moved(|axis| letter.map_or(axis, place)) };
        self.transposed(&result, &target.into_iter().map(place).collect_vec())
    }
}
