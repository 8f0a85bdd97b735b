//! Signals in WAV and FLAC files, which `symphonia` decodes.
//!
//! It is made for players, and passes over what is missing or damaged. Here every frame must be accounted for.

use std::io::ErrorKind;

use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as AudioError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSourceStream, ReadOnlySource};

use super::layout::{Layout, Rows};
use super::source::Source;
use super::wav;
use crate::base::error::{Error, Result, bail};
use crate::number::Value;

/// The lengths near 2 GiB that sox and arecord write to a pipe, where they cannot know the true one.
const PLACEHOLDER_LENGTHS: std::ops::RangeInclusive<u32> = 0x7fff_e000..=0x8000_1000;

pub struct Audio {
    channels: usize,
    /// How many frames the header promises, if it knows.
    frames: Option<u64>,
    rate: Option<u32>,
}

impl Audio {
    pub fn new(source: &Source) -> Result<Self> {
        let Stream { reader, decoder } = Stream::open(source)?;
        let channels = decoder.codec_params().channels.as_ref().map_or(0, |channels| channels.count());
        let frames = reader.default_track(TrackType::Audio).and_then(|track| track.num_frames);
        Ok(Self { channels, frames, rate: decoder.codec_params().sample_rate })
    }

    /// `length` is that of the RIFF header.
    pub fn wav(source: &Source, length: u32) -> Result<Self> {
        let is_piped = PLACEHOLDER_LENGTHS.contains(&length);
        if is_piped && source.size > u64::from(length) + 8 {
            bail!("`{}` goes on past the 2 GiB that its header allows; save it as FLAC or npy", source.name);
        }
        wav::check_chunks(source, length)?;
        let audio = Self::new(source)?;
        Ok(if is_piped { Self { frames: None, ..audio } } else { audio })
    }
}

fn unreadable(source: &Source, cause: &AudioError) -> Error {
    match cause {
        AudioError::IoError(cause) if cause.kind() == ErrorKind::UnexpectedEof => source.cut_short(),
        AudioError::IoError(cause) => source.failed(cause),
        _ => Error::new(format!(
            "`{}` is not FLAC, or a WAV of PCM or floats, that can be read ({cause}); convert it",
            source.name
        )),
    }
}

struct Stream<'a> {
    reader: Box<dyn FormatReader + 'a>,
    decoder: Box<dyn AudioDecoder>,
}

impl<'a> Stream<'a> {
    fn open(source: &'a Source) -> Result<Self> {
        let failed = |cause| unreadable(source, &cause);
        let bytes = MediaSourceStream::new(Box::new(ReadOnlySource::new(source.cursor(0))), Default::default());
        let probe = symphonia::default::get_probe();
        let reader = probe.probe(&Hint::new(), bytes, Default::default(), Default::default()).map_err(failed)?;
        let track = reader.default_track(TrackType::Audio);
        let Some(params) = track.and_then(|track| track.codec_params.as_ref()?.audio()) else {
            return Err(failed(AudioError::Unsupported("no audio track")));
        };
        let options = AudioDecoderOptions::default().verify(true);
        let decoder = symphonia::default::get_codecs().make_audio_decoder(params, &options).map_err(failed)?;
        Ok(Self { reader, decoder })
    }
}

struct AudioRows<'a> {
    audio: &'a Audio,
    source: &'a Source,
    columns: &'a [usize],
    stream: Stream<'a>,
    /// The samples of one packet, a frame after another, and how many of them have been given out.
    packet: Vec<f64>,
    used: usize,
    /// The frames of this packet and all before it.
    decoded: u64,
}

impl Layout for Audio {
    fn width(&self) -> usize {
        self.channels
    }

    fn rate(&self) -> Option<u32> {
        self.rate
    }

    fn may_be_transposed(&self) -> bool {
        false
    }

    fn rows<'a>(&'a self, source: &'a Source, columns: &'a [usize]) -> Result<Box<dyn Rows + 'a>> {
        let stream = Stream::open(source)?;
        Ok(Box::new(AudioRows { audio: self, source, columns, stream, packet: Vec::new(), used: 0, decoded: 0 }))
    }
}

impl AudioRows<'_> {
    /// Decodes the next packet, unless the file has ended.
    fn decode(&mut self) -> Result<bool> {
        let packet = match self.stream.reader.next_packet() {
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(false),
            // So ends a file of unknown length.
            Err(AudioError::IoError(cause)) if cause.kind() == ErrorKind::UnexpectedEof => return Ok(false),
            Err(cause) => return Err(unreadable(self.source, &cause)),
        };
        if u64::try_from(packet.pts.get()) != Ok(self.decoded) {
            bail!("`{}` is damaged at step {}; save it again", self.source.name, self.decoded + 1);
        }
        let samples = self.stream.decoder.decode(&packet).map_err(|cause| unreadable(self.source, &cause))?;
        samples.copy_to_vec_interleaved(&mut self.packet);
        self.decoded += samples.frames() as u64;
        self.used = 0;
        Ok(true)
    }

    fn check_whole(&mut self) -> Result<()> {
        if self.audio.frames.is_some_and(|frames| self.decoded < frames) {
            return Err(self.source.cut_short());
        }
        if self.stream.decoder.finalize().verify_ok == Some(false) {
            bail!("`{}` does not decode to the samples of its checksum; save it again, or as WAV", self.source.name);
        }
        Ok(())
    }
}

impl Rows for AudioRows<'_> {
    fn next(&mut self, samples: &mut Vec<Value>) -> Result<bool> {
        while self.used + self.audio.channels > self.packet.len() {
            if !self.decode()? {
                return self.check_whole().map(|()| false);
            }
        }
        let frame = &self.packet[self.used..];
        samples.extend(self.columns.iter().map(|&column| Value::Double(frame[column])));
        self.used += self.audio.channels;
        Ok(true)
    }
}
