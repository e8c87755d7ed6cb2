//! Puts a transform script together from the templates in `schedules/`, and runs it.

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use mlir_tree::{Attribute, Op};

use crate::mlir_opt::Stages;
use crate::passes;

pub type Bindings<'a> = &'a [(&'a str, &'a dyn Display)];

#[derive(Default)]
pub struct Schedule {
    script: String,
    marked_ops: usize,
}

/// `template` with each binding's value for its `${KEY}`.
pub fn fill(template: &str, bindings: Bindings) -> String {
    let bind = |text: String, (key, value): &(&str, &dyn Display)| {
        text.replace(&format!("${{{key}}}"), &value.to_string())
    };
    bindings.iter().fold(template.into(), bind)
}

impl Schedule {
    /// Adds a template that works on `%root`, the whole program.
    pub fn add(&mut self, template: &str, bindings: Bindings) {
        self.script += &fill(template, bindings);
    }

    /// Adds templates that work on `%op`, and that have its kernel's `%name`.
    pub fn add_for(&mut self, op: &mut Op, name: &str, templates: &[&str], bindings: Bindings) {
        self.marked_ops += 1;
        let (number, name) = (self.marked_ops, Attribute::string(name));
        op.set("mgpu.op", number.to_string());
        self.script += &format!(
            "transform.sequence %root : !transform.any_op failures(propagate) {{
             ^bb0(%all: !transform.any_op):
             %op = transform.structured.match attributes {{mgpu.op = {number}}} in %all
                 : (!transform.any_op) -> !transform.any_op
             %name = transform.param.constant {name} -> !transform.any_param
             {}}}\n",
            fill(&templates.concat(), bindings)
        );
    }

    /// Runs the script, between two lists of groups of passes.
    pub fn run(self, stages: &mut Stages, before: &[&str], after: &[&str]) -> Result<()> {
        let root = if self.script.contains("one_shot_bufferize") { "consumed" } else { "readonly" };
        let mut file = tempfile::Builder::new().suffix(".mlir").tempfile()?;
        write!(
            file,
            "module attributes {{transform.with_named_sequence}} {{
             transform.named_sequence @mgpu_schedule(%root: !transform.any_op {{transform.{root}}}) {{
             {}transform.yield }} }}",
            self.script
        )?;
        let path = Attribute::string(file.path().as_os_str().as_encoded_bytes());
        let script = [
            format!("transform-preload-library{{transform-library-paths={path}}}"),
            // The checks take time that is quadratic in the number of ops.
            "transform-interpreter{entry-point=mgpu_schedule disable-expensive-checks=true}".into(),
        ];
        stages.run(&[&passes::of(before), &script[..], &passes::of(after)].concat())?;
        stages.forget_stock_passes();
        stages.rewrite(|module| {
            module.root.walk_mut(&mut |op| _ = op.remove("mgpu.op"));
            Ok(())
        })
    }
}
