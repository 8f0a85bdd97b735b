//! Chooses the arithmetic for a tape.

use crate::exec::domain::{Unbounded, formats};
use crate::exec::fast::{Arithmetic, Fallbacks, InPairs, Isa, Kernels, Mpfr, Native, WideFixed};
use crate::exec::machine::{Engine, Program, Settings};
use crate::number::{Envelope, double, fixed_point};
use crate::tape::Tape;

/// Work that can be done in any arithmetic.
pub trait Job {
    type Output;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output;
}

/// Does `job` in the narrowest type that holds every value of `tape`.
pub fn run<J: Job>(tape: &Tape, settings: Settings, job: J) -> J::Output {
    run_on(Isa::best(), tape, settings, job)
}

pub fn run_on<J: Job>(isa: Isa, tape: &Tape, settings: Settings, job: J) -> J::Output {
    let unbounded = match settings.engine {
        Engine::Reference => Unbounded::reference(tape),
        Engine::Softfloat => Unbounded::softfloat(tape),
        _ if tape.envelope.within(&Envelope::F64) => {
            let grids = double::DoubleRounding::for_each(formats(tape));
            let (doubles, fallbacks) = (Kernels::<f64>::plan(tape, &grids, isa), Fallbacks::plan(tape, &grids, isa));
            // `f32` fills twice the lanes, but `f64` may have room for kernels that it has not.
            let singles = tape.envelope.within(&Envelope::F32).then(|| Kernels::<f32>::plan(tape, &grids, isa));
            return match singles.filter(|singles| singles.time(tape, &fallbacks) <= doubles.time(tape, &fallbacks)) {
                Some(singles) => {
                    drop(doubles);
                    job.run(&Program::new(tape, Native::new(tape, grids, singles, fallbacks), settings))
                }
                None => job.run(&Program::new(tape, Native::new(tape, grids, doubles, fallbacks), settings)),
            };
        }
        _ if tape.envelope.within(&fixed_point::CARRIED) => {
            return job.run(&Program::new(tape, WideFixed::new(tape, isa), settings));
        }
        _ => match Mpfr::new(tape) {
            Some(mpfr) => return job.run(&Program::new(tape, mpfr, settings)),
            None if let Some(pairs) = InPairs::new(tape, isa) => return job.run(&Program::new(tape, pairs, settings)),
            None => Unbounded::doubles(formats(tape)),
        },
    };
    job.run(&Program::new(tape, unbounded, settings))
}
