//! A `plotters` back end on `tiny-skia`. The stock one does not smooth thick lines.

use std::convert::Infallible;

use axeb_core::{Error, memory};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    FontTransform,
};
use tiny_skia::{FillRule, IntSize, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use crate::font;

type Done = Result<(), DrawingErrorKind<Infallible>>;

/// A transparent image.
pub fn blank((width, height): (u32, u32)) -> axeb_core::Result<Pixmap> {
    let bytes = memory::zeros(4 * width as usize * height as usize)?;
    let image = IntSize::from_wh(width, height).and_then(|size| Pixmap::from_vec(bytes, size));
    image.ok_or_else(|| Error::Invalid(format!("there is no image of {width} x {height} pixels")))
}

pub struct Raster<'a>(pub &'a mut Pixmap);

impl Raster<'_> {
    /// A path is `None` where there is nothing to see.
    fn shape(&mut self, path: Option<Path>, style: &impl BackendStyle, fill: bool) -> Done {
        let Some(path) = path else { return Ok(()) };
        let (paint, in_place) = (paint(style.color()), Transform::identity());
        if fill {
            self.0.fill_path(&path, &paint, FillRule::Winding, in_place, None);
        } else {
            let width = style.stroke_width() as f32;
            let stroke = Stroke { width, line_join: LineJoin::Round, ..Stroke::default() };
            self.0.stroke_path(&path, &paint, &stroke, in_place, None);
        }
        Ok(())
    }
}

fn paint(BackendColor { rgb: (red, green, blue), alpha }: BackendColor) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, (255.0 * alpha) as u8);
    paint
}

fn through(points: impl IntoIterator<Item = BackendCoord>) -> PathBuilder {
    let mut path = PathBuilder::new();
    for (x, y) in points {
        if path.is_empty() {
            path.move_to(x as f32, y as f32);
        } else {
            path.line_to(x as f32, y as f32);
        }
    }
    path
}

impl DrawingBackend for Raster<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        (self.0.width(), self.0.height())
    }

    fn ensure_prepared(&mut self) -> Done {
        Ok(())
    }

    fn present(&mut self) -> Done {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, color: BackendColor) -> Done {
        self.draw_rect((x, y), (x + 1, y + 1), &color, true)
    }

    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
    ) -> Done {
        self.draw_path([from, to], style)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        points: I,
        style: &S,
    ) -> Done {
        self.shape(through(points).finish(), style, false)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        (left, top): BackendCoord,
        (right, bottom): BackendCoord,
        style: &S,
        fill: bool,
    ) -> Done {
        let mut path = through([(left, top), (right, top), (right, bottom), (left, bottom)]);
        path.close();
        self.shape(path.finish(), style, fill)
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        (x, y): BackendCoord,
        radius: u32,
        style: &S,
        fill: bool,
    ) -> Done {
        self.shape(PathBuilder::from_circle(x as f32, y as f32, radius as f32), style, fill)
    }

    /// Anchors text as the SVG back end does.
    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        (x, y): BackendCoord,
    ) -> Done {
        const HALF_X_HEIGHT: f64 = 0.27;
        let em = style.size() / font::LINE_HEIGHT;
        let start = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => -font::width(text) / 2.0,
            HPos::Right => -font::width(text),
        };
        let baseline = match style.anchor().v_pos {
            VPos::Top => 0.76,
            VPos::Center => HALF_X_HEIGHT,
            VPos::Bottom => -HALF_X_HEIGHT,
        };
        let degrees = match style.transform() {
            FontTransform::None => 0.0,
            FontTransform::Rotate90 => 90.0,
            FontTransform::Rotate180 => 180.0,
            FontTransform::Rotate270 => 270.0,
        };
        let place = Transform::from_translate((start * em) as f32, (baseline * em) as f32)
            .post_rotate(degrees)
            .post_translate(x as f32, y as f32);
        let shape = font::outline(text, em).and_then(|outline| outline.transform(place));
        self.shape(shape, &style.color(), true)
    }
}
