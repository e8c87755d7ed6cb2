//! A `linalg.generic` as a nest of loops.

use mlir_tree::{Aliases, Attribute, Op, Type, Values};

/// For each of an operand's dimensions, the loops that its index depends on.
pub struct Access(Vec<Index>);

struct Index {
    loops: Vec<usize>,
    /// It is one loop's variable and nothing more.
    is_plain: bool,
}

impl Access {
    /// Reads `affine_map<(d0, d1) -> (d1, d0 * 2 + d1)>`.
    fn parse(map: &str) -> Option<Access> {
        let results = map.split_once("-> (")?.1.strip_suffix(")>")?;
        let index = |text: &str| {
            let words = text.split(|it: char| !it.is_ascii_alphanumeric());
            let loops: Vec<usize> =
                words.filter_map(|it| it.strip_prefix('d')?.parse().ok()).collect();
            Index { is_plain: loops.len() == 1 && text.trim() == format!("d{}", loops[0]), loops }
        };
        Some(Access(results.split(',').filter(|it| !it.is_empty()).map(index).collect()))
    }

    pub fn uses(&self, number: usize) -> bool {
        self.0.iter().any(|index| index.loops.contains(&number))
    }

    /// The loop of each dimension, if each has one to itself.
    pub fn plain_loops(&self) -> Option<Vec<usize>> {
        self.0.iter().map(|index| index.is_plain.then(|| index.loops[0])).collect()
    }

    /// Tiling is right only for indices that grow with their loops.
    fn can_be_tiled(map: &str) -> bool {
        !["mod", "div", " - ", " * -", "(-", ", -"].iter().any(|it| map.contains(it))
    }
}

pub struct Nest {
    pub inputs: Vec<Access>,
    pub outputs: usize,
    /// The parallel loops, in the order of the first result's dimensions.
    pub parallel: Vec<usize>,
    pub reductions: Vec<usize>,
    /// By loop; `None` if it is dynamic.
    pub sizes: Vec<Option<u64>>,
}

fn shape(of: &Type) -> Vec<Option<u64>> {
    let as_memref = Type::from(of.text().replacen("tensor<", "memref<", 1));
    as_memref.as_memref().and_then(|it| it.shape).unwrap_or_default()
}

impl Nest {
    /// `None` unless each parallel iteration has elements of every result to itself.
    pub fn of(op: &Op, values: &Values, aliases: &Aliases) -> Option<Nest> {
        let maps = op.get("indexing_maps").filter(|_| op.name == "linalg.generic")?.as_list()?;
        let maps: Vec<&str> = maps.iter().map(|map| aliases.resolve(map.text())).collect();
        let mut inputs = maps.iter().map(|map| Access::parse(map)).collect::<Option<Vec<_>>>()?;
        let kinds = op.get("iterator_types")?.as_list()?;
        let reduces = |kind: &Attribute| kind.as_case() == Some("reduction");
        let reductions: Vec<usize> = (0..kinds.len()).filter(|&at| reduces(&kinds[at])).collect();

        let mut sizes = vec![None; kinds.len()];
        for (access, &operand) in inputs.iter().zip(&op.operands) {
            for (index, size) in access.0.iter().zip(shape(&values[operand])) {
                if index.is_plain && size.is_some() {
                    sizes[index.loops[0]] = size;
                }
            }
        }
        let outputs = inputs.split_off(op.operand_groups()[0].len());
        let parallel = outputs.first()?.plain_loops()?;
        let is_private = |output: &Access| {
            let is_once = |at| output.uses(at) != reductions.contains(&at);
            output.plain_loops().is_some_and(|it| it.len() + reductions.len() == kinds.len())
                && (0..kinds.len()).all(is_once)
        };
        let is_regular =
            outputs.iter().all(is_private) && maps.iter().all(|it| Access::can_be_tiled(it));
        is_regular.then_some(Nest { inputs, outputs: outputs.len(), parallel, reductions, sizes })
    }

    /// A parallel loop along which the operand that differs between lanes stays the same, so that
    /// a thread that takes several of its iterations loads that operand once.
    pub fn reusing_loop(&self) -> Option<usize> {
        let (&lanes, others) =
            self.parallel.split_last().filter(|_| !self.reductions.is_empty())?;
        let varying: Vec<_> = self.inputs.iter().filter(|input| input.uses(lanes)).collect();
        others.iter().copied().rfind(|&at| varying.iter().all(|input| !input.uses(at)))
    }

    /// Whether an operand is read in full, with the last reducing loop running along its memory.
    pub fn reduces_along_memory(&self) -> bool {
        let Some(loops) = self.inputs.iter().map(Access::plain_loops).collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        let is_whole = |loops: &Vec<usize>| loops.len() == self.sizes.len();
        loops.iter().any(|it| is_whole(it) && !it.is_empty() && it.last() == self.reductions.last())
    }

    /// Such as `matmul_128x384x384`, or `subf_exp_1024xN` for a dynamic size.
    pub fn name(&self, op: &Op) -> String {
        let has_window = self.inputs.iter().any(|input| input.plain_loops().is_none());
        let mut work: Vec<&str> = Vec::new();
        for op in op.children().filter(|op| matches!(op.dialect(), "arith" | "math" | "complex")) {
            let name = op.name.rsplit('.').next().unwrap_or_default();
            work.extend(Some(name).filter(|name| !work.contains(name) && *name != "constant"));
        }
        let multiplies = work.iter().any(|it| it.starts_with("mul"));
        work.truncate(4);
        let kind = match (self.reductions.is_empty(), has_window) {
            (false, true) if multiplies => "conv".into(),
            (false, true) => "pool".into(),
            (false, false) if multiplies && self.reusing_loop().is_some() => "matmul".into(),
            (false, false) => [&["reduce"], &work[..]].concat().join("_"),
            (true, _) if !work.is_empty() => work.join("_"),
            (true, _) if self.inputs.iter().all(|input| input.0.is_empty()) => "fill".into(),
            (true, _) => "copy".into(),
        };
        let loops = self.parallel.iter().chain(&self.reductions);
        let sizes = loops.map(|&at| self.sizes[at].map_or("N".into(), |size| size.to_string()));
        format!("{kind}_{}", sizes.collect::<Vec<String>>().join("x")).trim_end_matches('_').into()
    }
}
