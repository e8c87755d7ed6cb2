//! `mgpu run` for a function with arguments or results.

mod array;
mod difference;
mod exchange;
mod lowered;
mod npy;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mgpu_lower::{Entry, Program, Request, Toolchain};
use mlir_tree::Type;

use crate::source::Source;
use crate::verify::{self, not_negative};
use array::{Array, Form};
use difference::{Tolerance, compare};
use exchange::Outcome;
use lowered::Callable;

#[derive(clap::Args)]
#[group(id = "data", conflicts_with = "print_commands")]
pub struct Options {
    /// An argument, once for each: a .npy file, or a literal such as 4x4xf32=1, 3xi32=1,2,3 or 0.5
    #[arg(short, long = "input", value_name = "FILE|LITERAL", allow_hyphen_values = true)]
    inputs: Vec<String>,

    /// The .npy file for a result, once for each [default: print them in short]
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,

    /// What a result should be, once for each; the status is 1 if it is not
    #[arg(long = "expect", value_name = "FILE|LITERAL", allow_hyphen_values = true)]
    expected: Vec<String>,

    /// The error that --expect allows, as a fraction of the expected number [default: 1e-4, and 0
    /// for integers]
    #[arg(long, value_name = "FRACTION", value_parser = not_negative)]
    rtol: Option<f64>,

    /// The error that --expect allows on top of that [default: 1e-4, and 0 for integers]
    #[arg(long, value_name = "AMOUNT", value_parser = not_negative)]
    atol: Option<f64>,

    /// Call the function this many times in all, and report the times on stderr
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
}

impl Options {
    pub fn are_given(&self) -> bool {
        !(self.inputs.is_empty() && self.outputs.is_empty() && self.expected.is_empty())
            || self.repeat.is_some()
    }
}

pub struct Call<'a> {
    pub options: &'a Options,
    pub verify: &'a verify::Options,
    pub toolchain: &'a Toolchain,
    pub request: Request<'a>,
    pub function: &'a str,
    /// Gives `mlir-runner` with its libraries.
    pub runner: &'a dyn Fn() -> Command,
}

/// The user's files and literals, checked against the function's type.
struct Data {
    inputs: Vec<Array>,
    results: Vec<Form>,
    /// The first result that `--output` and `--expect` are each about.
    first: [usize; 2],
    outputs: Vec<npy::Output>,
    expected: Vec<Array>,
}

fn load(text: &str, wanted: &Form) -> Result<Array> {
    let array = match Array::is_literal(text) && !Path::new(text).is_file() {
        true => Array::from_literal(text, wanted)?,
        false => npy::read(Path::new(text))?,
    };
    array.check(wanted).map(|()| array)
}

impl Call<'_> {
    fn data(&self, signature: &Type) -> Result<Data> {
        let Call { options, function, .. } = *self;
        let (inputs, mut results) = (signature
            .as_function()
            .filter(|_| !signature.text().starts_with('!')))
        .with_context(|| {
            format!("@{function} is lowered already, so its arguments and results are unknown")
        })?;
        let forms = |types: &[Type], what: &str| {
            let form =
                |(at, of)| Form::of(of).with_context(|| format!("{what} {at} of @{function}"));
            types.iter().enumerate().map(form).collect::<Result<Vec<_>>>()
        };
        let is_in_place = results.is_empty();
        if is_in_place {
            results.extend(inputs.iter().filter(|it| it.is_memref()).cloned());
        }
        let (inputs, results) = (forms(&inputs, "argument")?, forms(&results, "result")?);
        let wrong_count = |flag: &str, forms: &[Form], what: &str, given: usize| {
            let list = forms.iter().map(Form::to_string).collect::<Vec<_>>().join(", ");
            format!(
                "@{function} has {} {what}(s) ({list}): expected as many of {flag}, and got {given}",
                forms.len()
            )
        };
        let given = options.inputs.len();
        ensure!(given == inputs.len(), wrong_count("--input", &inputs, "argument", given));
        // A function that works in place has its outputs last, as linalg's ops do.
        let first_of = |flag: &str, given: usize| {
            let fits =
                given == 0 || given == results.len() || (is_in_place && given < results.len());
            fits.then(|| results.len() - given)
                .with_context(|| wrong_count(flag, &results, "result", given))
        };
        let first = [
            first_of("--output", options.outputs.len())?,
            first_of("--expect", options.expected.len())?,
        ];
        let load_all = |texts: &[String], forms: &[Form], first: usize, what: &str| {
            let load = |(text, at): (&String, usize)| {
                load(text, &forms[at])
                    .with_context(|| format!("{what} {at} of @{function}, {text}"))
            };
            texts.iter().zip(first..).map(load).collect::<Result<Vec<_>>>()
        };
        Ok(Data {
            inputs: load_all(&options.inputs, &inputs, 0, "argument")?,
            expected: load_all(&options.expected, &results, first[1], "the expected result")?,
            outputs: options
                .outputs
                .iter()
                .map(|path| npy::Output::create(path))
                .collect::<Result<_>>()?,
            first,
            results,
        })
    }

    /// `parsed` is the source's program, if that has been read already.
    pub fn run(&self, source: Source, parsed: Option<Program>) -> Result<ExitCode> {
        let request = Request { entry: Entry::Runner(self.function), ..self.request };
        let key = lowered::key(&source, self.toolchain, request);
        let cached = Callable::from_cache(key).filter(|_| !self.verify.verify);
        let (callable, mut data, program) = match cached {
            Some(callable) => {
                drop(source);
                let data = self.data(&callable.signature)?;
                (callable, data, None)
            }
            None => {
                let program =
                    parsed.map_or_else(|| crate::lower::parse(self.toolchain, &source), Ok)?;
                let signature = crate::run::signature(&program, self.function, &source.name)?;
                drop(source);
                // Bad input is reported before the lowering, which may be long.
                let data = self.data(&signature)?;
                let callable = Callable::lower(self.toolchain, &program, signature, request, key)?;
                (callable, data, self.verify.verify.then_some(program))
            }
        };

        let (calls, signature) = (self.options.repeat.unwrap_or(1), callable.signature.clone());
        let output = if program.is_some() { Stdio::piped } else { Stdio::inherit };
        let outcome = match exchange::call(
            (self.runner)().stdout(output()),
            callable,
            &data.inputs,
            &data.results,
            calls,
        )? {
            Ok(outcome) => outcome,
            Err(status) => return Ok(status),
        };
        crate::print(&outcome.printed)?;
        if self.options.repeat.is_some() {
            report_times(&outcome.times);
        }
        let mut status = match program {
            Some(program) => self.verify(&program, signature, &data, &outcome),
            None => ExitCode::SUCCESS,
        };
        let tolerance = Tolerance { relative: self.options.rtol, absolute: self.options.atol };
        for ((expected, text), at) in
            data.expected.iter().zip(&self.options.expected).zip(data.first[1]..)
        {
            if let Err(error) = compare(&outcome.results[at], expected, tolerance) {
                eprintln!("mgpu: result {at} differs from {text}: {error}");
                status = ExitCode::FAILURE;
            }
        }
        if data.outputs.is_empty() {
            let lines =
                outcome.results.iter().enumerate().map(|(at, it)| format!("result {at}: {it}\n"));
            crate::print(lines.collect::<String>())?;
        } else if status != ExitCode::FAILURE {
            let results = &outcome.results[data.first[0]..];
            data.outputs
                .iter_mut()
                .zip(results)
                .try_for_each(|(output, result)| output.write(result))?;
            data.outputs.into_iter().try_for_each(npy::Output::keep)?;
        }
        Ok(status)
    }

    fn verify(
        &self,
        program: &Program,
        signature: Type,
        data: &Data,
        on_device: &Outcome,
    ) -> ExitCode {
        let on_host = || {
            let lowered =
                mgpu_lower::reference_for(self.toolchain, program, Entry::Runner(self.function))?;
            let (mut runner, calls) = ((self.runner)(), on_device.times.len() as u32);
            runner.stdout(Stdio::piped()).stdin(Stdio::null());
            let outcome = exchange::call(
                &mut runner,
                Callable::new(signature, lowered),
                &data.inputs,
                &data.results,
                calls,
            )?;
            outcome.ok().context("it failed there")
        };
        let on_host = match on_host() {
            Ok(outcome) => outcome,
            Err(reason) => return verify::no_reference(&reason),
        };
        let given = self.verify.tolerance();
        let tolerance = Tolerance {
            relative: self.options.rtol.or(given.relative),
            absolute: self.options.atol.or((given.absolute > 0.0).then_some(given.absolute)),
        };
        for (at, (device, host)) in on_device.results.iter().zip(&on_host.results).enumerate() {
            if let Err(error) = compare(device, host, tolerance) {
                eprintln!("mgpu: the device and the host differ in result {at}: {error}");
                return ExitCode::FAILURE;
            }
        }
        let count = on_device.results.iter().map(|it| it.numbers().len()).sum();
        verify::judge(
            self.verify,
            [&on_device.printed, &on_host.printed],
            program.kernels_print(),
            count,
        )
    }
}

/// The first call also builds the kernels and uploads the weights.
fn report_times(times: &[[Duration; 2]]) {
    for (clock, name) in ["wall", "CPU"].into_iter().enumerate() {
        let mut later: Vec<f64> = times.iter().map(|it| it[clock].as_secs_f64() * 1e3).collect();
        let mut report = format!("first {:.3}", later.remove(0));
        later.sort_by(f64::total_cmp);
        if let (Some(least), Some(most)) = (later.first(), later.last()) {
            let median = later[later.len() / 2];
            report += &format!(", then min {least:.3}, median {median:.3}, max {most:.3}");
        }
        eprintln!("mgpu: {name} time of {} call(s), in ms: {report}", times.len());
    }
}
