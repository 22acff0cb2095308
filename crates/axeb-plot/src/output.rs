//! Turns a figure into the file that a path names.

use std::fmt::Display;
use std::path::Path;

use axeb_core::Error::Invalid;
use base64::prelude::{BASE64_STANDARD, Engine};
use plotters::prelude::{DrawingBackend, SVGBackend};
use tiny_skia::{Pixmap, PixmapPaint, Transform};

use crate::Error;
use crate::canvas::{Area, Canvas, Drawn};
use crate::raster::{self, Raster};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Svg,
    Png,
}

/// A picture, laid out in the pixels of its PNG form. SVG shows it at half that size.
pub trait Figure {
    fn size(&self) -> (u32, u32);

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B>;

    /// Images that go on top of the drawing.
    fn insets(&self) -> axeb_core::Result<Vec<Inset>> {
        Ok(Vec::new())
    }
}

/// An image that is stretched over an area, with sharp edges. As shapes, it would swell an SVG.
pub struct Inset {
    pub image: Pixmap,
    pub area: Area,
}

/// Checks, before long work, that the extension is known and that the folder takes a new file.
pub fn check_output(path: &Path) -> Result<(), Error> {
    format_of(path).map_err(|cause| Error::new(path.display(), cause))?;
    axeb_io::check_writable(path)
}

/// Makes a figure and writes it.
pub fn save<F: Figure>(
    path: &Path,
    make: impl FnOnce() -> axeb_core::Result<F>,
) -> Result<(), Error> {
    let encode = || match format_of(path)? {
        Format::Svg => to_svg(&make()?),
        Format::Png => to_png(&make()?),
    };
    axeb_io::write_bytes(path, &encode().map_err(|cause| Error::new(path.display(), cause))?)
}

fn format_of(path: &Path) -> axeb_core::Result<Format> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("svg") => Ok(Format::Svg),
        Some("png") => Ok(Format::Png),
        _ => Err(Invalid("the name of a plot must end in .svg or .png".to_owned())),
    }
}

fn failed(cause: impl Display) -> axeb_core::Error {
    Invalid(format!("drawing failed: {cause}"))
}

fn paint(figure: &impl Figure, on: impl DrawingBackend, format: Format) -> axeb_core::Result<()> {
    Canvas::new(on, format).and_then(|canvas| figure.draw(&canvas)).map_err(failed)
}

fn to_svg(figure: &impl Figure) -> axeb_core::Result<Vec<u8>> {
    let (width, height) = figure.size();
    let mut drawing = String::new();
    paint(figure, SVGBackend::with_string(&mut drawing, (width, height)), Format::Svg)?;

    // The drawing is a whole SVG, which nests in this one.
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
         width=\"{}\" height=\"{}\" viewBox=\"0 0 {width} {height}\" stroke-linejoin=\"round\">\n\
         {drawing}",
        width / 2,
        height / 2
    );
    for Inset { image, area: Area { left, top, width, height } } in figure.insets()? {
        let data = BASE64_STANDARD.encode(image.encode_png().map_err(failed)?);
        svg += &format!(
            "<image x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" \
             preserveAspectRatio=\"none\" image-rendering=\"optimizeSpeed\" \
             style=\"image-rendering:pixelated\" xlink:href=\"data:image/png;base64,{data}\"/>\n"
        );
    }
    Ok((svg + "</svg>\n").into_bytes())
}

fn to_png(figure: &impl Figure) -> axeb_core::Result<Vec<u8>> {
    let mut pixels = raster::blank(figure.size())?;
    paint(figure, Raster(&mut pixels), Format::Png)?;
    for Inset { image, area } in figure.insets()? {
        let stretch = Transform::from_scale(
            area.width as f32 / image.width() as f32,
            area.height as f32 / image.height() as f32,
        );
        let place = stretch.post_translate(area.left as f32, area.top as f32);
        pixels.draw_pixmap(0, 0, image.as_ref(), &PixmapPaint::default(), place, None);
    }
    pixels.encode_png().map_err(failed)
}
