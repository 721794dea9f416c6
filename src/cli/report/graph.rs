//! Draws a control-flow graph in layers, with forward edges pointing down.

use std::fmt::Write;

use ferropt::pass::SnapshotBlock;
use html_escape::encode_text as escape;

const MAX_BLOCKS: usize = 400;
const BOX: (usize, usize) = (120, 24);
const PITCH: (usize, usize) = (150, 56);
const MARGIN: usize = 20;
const LABEL_LETTERS: usize = 16;

/// The blocks are in reverse post-order.
pub fn svg(blocks: &[SnapshotBlock]) -> String {
    if blocks.len() > MAX_BLOCKS {
        return format!("<p>{} blocks are too many to draw.</p>", blocks.len());
    }
    let (mut layers, mut widths, mut corners) = (vec![0; blocks.len()], vec![0; blocks.len()], Vec::new());
    for (index, block) in blocks.iter().enumerate() {
        let layer = layers[index];
        for &successor in block.successors.iter().filter(|successor| **successor > index) {
            layers[successor] = layers[successor].max(layer + 1);
        }
        corners.push((MARGIN + widths[layer] * PITCH.0, MARGIN + layer * PITCH.1));
        widths[layer] += 1;
    }
    let (width, height) = corners.iter().fold((0, 0), |most, corner| (corner.0.max(most.0), corner.1.max(most.1)));
    let mut svg = format!("<svg width={} height={}>", width + PITCH.0 + MARGIN, height + PITCH.1);
    for (block, &(x, y)) in blocks.iter().zip(&corners) {
        for (to_x, to_y) in block.successors.iter().map(|successor| corners[*successor]) {
            // An edge that skips layers or goes back bows out sideways, clear of the boxes between its ends.
            let (side, half) = (if to_y > y { 0 } else { BOX.0 }, BOX.1 / 2);
            let bow = if to_y > y { x.min(to_x) - MARGIN } else { x.max(to_x) + BOX.0 + MARGIN + half };
            _ = if to_y == y + PITCH.1 {
                write!(svg, "<path d='M{} {}L{} {to_y}'/>", x + BOX.0 / 2, y + BOX.1, to_x + BOX.0 / 2)
            } else {
                let class = if to_y > y { "far" } else { "back" };
                write!(
                    svg,
                    "<path class={class} d='M{} {}C{bow} {} {bow} {to_y} {} {}'/>",
                    x + side,
                    y + half + 4,
                    y + BOX.1,
                    to_x + side,
                    to_y + half - 4
                )
            };
        }
    }
    for (block, (x, y)) in blocks.iter().zip(corners) {
        let label: String = block.name.chars().take(LABEL_LETTERS).collect();
        _ = write!(svg, "<rect x={x} y={y} width={} height={} rx=4 />", BOX.0, BOX.1);
        _ = write!(svg, "<text x={} y={}>{}</text>", x + BOX.0 / 2, y + BOX.1 * 2 / 3, escape(&label));
    }
    svg + "</svg>"
}
