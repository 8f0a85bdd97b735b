//! Where a command's files go.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::monitor::Monitor;

use crate::base::error::{Result, bail};
use crate::import::weights_path;
use crate::report::Destination;
use crate::report::plot::Figure;

/// The file that `-o` names. `-` names none.
pub fn named_file(output: Option<&Path>) -> Option<&Path> {
    output.filter(|path| *path != "-")
}

/// Suffixes that promise a format. Any other, such as `txt` or `out`, may hold anything.
const FORMAT_SUFFIXES: &str = "\
    csv tsv json jsonl ndjson toml yaml yml xml html htm md tex xls xlsx ods docx parquet feather arrow sqlite db \
    npy npz mat h5 hdf5 nc rds rdata pkl pickle pt pth ckpt onnx safetensors keras tflite gguf \
    wav wave flac mp3 ogg opus m4a aac aif aiff au caf w64 rf64 pcm \
    svg svgz png pdf jpg jpeg gif eps ps webp bmp tif tiff \
    gz bz2 xz zst zip tar tgz 7z";

/// Claims a file for the format whose suffix is `format`, unless its name promises another.
pub fn claim_as<'a>(format: &str, path: &Path, in_use: impl IntoIterator<Item = &'a Path>) -> Result<Destination> {
    let destination = Destination::claim(path, in_use)?;
    let suffix = path.extension().unwrap_or_default().to_ascii_lowercase();
    if suffix != format && FORMAT_SUFFIXES.split(' ').any(|known| suffix == known) {
        let stem = path.with_extension("");
        // `a.csv.gz` becomes `a.csv`.
        let is_named = stem.extension().is_some_and(|inner| inner == format);
        let better = if is_named { stem } else { path.with_extension(format) };
        bail!(
            "this output is {}, but the name `{}` promises another format; name the file `{}`",
            format.to_uppercase(),
            path.display(),
            better.display()
        );
    }
    Ok(destination)
}

/// Claims a file for CSV, and locks it, since a sweep may be adding rows to it. It may not be among those `in_use`.
pub fn claim_csv<'a>(path: &Path, in_use: impl IntoIterator<Item = &'a Path>) -> Result<Destination> {
    claim_as("csv", path, in_use)?.locked()
}

/// The files that a command writes. Each is checked before the work starts, and replaced only once it is whole.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Outputs {
    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Draw the results to this SVG file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// The title of the plot
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
}

impl Outputs {
    /// The SVG of `figure`, under the title that was asked for.
    pub(super) fn titled(&self, figure: Figure) -> String {
        Figure { title: self.title.clone().unwrap_or(figure.title), ..figure }.svg()
    }

    /// The CSV file and the plot. Neither may be one of `inputs`.
    pub(super) fn claim<'a>(
        &'a self,
        inputs: impl Iterator<Item = &'a Path> + Clone,
    ) -> Result<[Option<Destination>; 2]> {
        self.claim_resuming(inputs, &[])
    }

    /// As [`Self::claim`], for a command that also reads `results`, which the CSV may replace and the plot may not.
    pub(super) fn claim_resuming<'a>(
        &'a self,
        inputs: impl Iterator<Item = &'a Path> + Clone,
        results: &'a [PathBuf],
    ) -> Result<[Option<Destination>; 2]> {
        if self.title.is_some() && self.plot.is_none() {
            bail!("`--title` is for a plot; add `--plot`");
        }
        let output = named_file(self.output.as_deref());
        let csv = output.map(|path| claim_csv(path, inputs.clone())).transpose()?;
        let in_use = inputs.chain(output).chain(results.iter().map(PathBuf::as_path));
        let svg = self.plot.as_deref().map(|path| claim_as("svg", path, in_use)).transpose()?;
        Ok([csv, svg])
    }
}

/// Where a new model file goes: to a path, or else to the monitor.
pub struct ModelOutput(Option<(Destination, PathBuf)>);

impl ModelOutput {
    pub fn claim<'a>(path: Option<&Path>, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let claim = |path: &Path| Ok((claim_as("toml", path, inputs)?, path.with_file_name(".")));
        named_file(path).map(claim).transpose().map(Self)
    }

    /// The path by which the model file reaches `file`.
    pub fn refer_to(&self, file: &Path) -> String {
        let folder = self.0.as_ref().map_or(Path::new("."), |output| &output.1);
        let relative = || pathdiff::diff_paths(file.canonicalize().ok()?, folder.canonicalize().ok()?);
        let path = relative().filter(|_| file.is_relative()).unwrap_or_else(|| file.to_owned());
        // A bare name could be taken for a built-in.
        if path.extension().is_none() { Path::new(".").join(path) } else { path }.display().to_string()
    }

    pub fn write(&self, text: &str, monitor: &mut dyn Monitor) -> Result<()> {
        match &self.0 {
            Some((file, _)) => file.write(text),
            None => monitor.model_file(text),
        }
    }
}

/// Where a model goes whose weights are in a file beside it.
pub struct ModelWithWeights {
    pub model_path: PathBuf,
    pub weights_path: PathBuf,
    /// The path by which the model file reaches its weights.
    pub weights_name: String,
}

impl ModelWithWeights {
    /// The weights spare `source`, and any other file that tarpit did not write.
    pub fn at(path: &Path, source: &Path) -> Result<Self> {
        if path == "-" || (path.exists() && !path.is_file() && !path.is_dir()) {
            bail!("the weights go beside the model, so `-o` must name a file, such as `model.toml`");
        }
        Destination::claim(path, [source])?;
        let weights_path = weights_path(path, source);
        let Some(weights_name) = weights_path.file_name().and_then(|name| name.to_str()).map(str::to_owned) else {
            bail!("a model file cannot refer to `{}`; choose a name in UTF-8", weights_path.display());
        };
        Ok(Self { model_path: path.to_owned(), weights_path, weights_name })
    }

    /// Neither file may be one of `inputs`, and neither takes its place until both are whole.
    pub fn write(&self, text: &str, weights: &[u8], inputs: &[&Path]) -> Result<()> {
        let inputs = || inputs.iter().copied();
        let model_file = Destination::claim(&self.model_path, inputs())?;
        let weights_file = Destination::claim(&self.weights_path, inputs().chain([self.model_path.as_path()]))?;
        let mut drafts = Vec::new();
        for (destination, content) in [(weights_file, weights), (model_file, text.as_bytes())] {
            let mut draft = destination.draft()?;
            draft.file.write_all(content).map_err(|cause| destination.failed(&cause))?;
            drafts.push(draft);
        }
        drafts.into_iter().try_for_each(|draft| draft.publish())
    }
}
