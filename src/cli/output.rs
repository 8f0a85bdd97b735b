//! Where a command's files go.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::base::error::{Result, bail};
use crate::report::Destination;
use crate::report::plot::Figure;

/// The file that `-o` names. `-` names none, and stands for stdout.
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
fn claim_as<'a>(format: &str, path: &Path, in_use: impl IntoIterator<Item = &'a Path>) -> Result<Destination> {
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

/// Claims a file for CSV. It may not be among those `in_use`.
pub fn claim_csv<'a>(path: &Path, in_use: impl IntoIterator<Item = &'a Path>) -> Result<Destination> {
    claim_as("csv", path, in_use)
}

#[derive(Args)]
pub struct Outputs {
    /// Write the CSV to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Draw the results to this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// The title of the plot
    #[arg(long, value_name = "TEXT", requires = "plot")]
    title: Option<String>,
}

impl Outputs {
    /// The SVG of `figure`, under the title that was asked for.
    pub fn titled(&self, figure: Figure) -> String {
        Figure { title: self.title.clone().unwrap_or(figure.title), ..figure }.svg()
    }

    /// Whether `-o -` asks for the CSV on stdout.
    pub fn names_stdout(&self) -> bool {
        self.output.as_deref().is_some_and(|path| path == "-")
    }

    /// The CSV file and the plot. Neither may be one of `inputs`.
    pub fn claim<'a>(&'a self, inputs: impl Iterator<Item = &'a Path> + Clone) -> Result<[Option<Destination>; 2]> {
        self.claim_resuming(inputs, &[])
    }

    /// As [`Self::claim`], for a command that also reads `results`, which the CSV may replace and the plot may not.
    pub fn claim_resuming<'a>(
        &'a self,
        inputs: impl Iterator<Item = &'a Path> + Clone,
        results: &'a [PathBuf],
    ) -> Result<[Option<Destination>; 2]> {
        let output = named_file(self.output.as_deref());
        let csv = output.map(|path| claim_csv(path, inputs.clone())).transpose()?;
        let in_use = inputs.chain(output).chain(results.iter().map(PathBuf::as_path));
        let svg = self.plot.as_deref().map(|path| claim_as("svg", path, in_use)).transpose()?;
        Ok([csv, svg])
    }
}

/// Where a new model file goes: to a path, or else to stdout.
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

    pub fn write(&self, text: &str) -> Result<()> {
        self.0.as_ref().map_or_else(|| super::print(text), |output| output.0.write(text))
    }
}
