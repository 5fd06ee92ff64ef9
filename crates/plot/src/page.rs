//! One HTML page of text, tables and charts, which needs no network and no script.

use crate::{Chart, Legend};

const STYLE: &str = "\
:root{color-scheme:light}\
body{font:16px/1.5 system-ui,sans-serif;color:#1c1c1c;background:#fff;max-width:66rem;margin:0 auto;padding:1rem 1rem 3rem}\
h1{font-size:1.5rem;margin:.5rem 0}h2{font-size:1.15rem;margin:2rem 0 .5rem;padding-top:1rem;border-top:1px solid #ddd}\
p{max-width:46rem;overflow-wrap:anywhere}.lead{font-size:1.15rem}\
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(20rem,100%),1fr));gap:1rem}\
figure{margin:0;min-width:0}.wide{margin:1rem 0}figcaption{font-size:.9rem;overflow-wrap:anywhere}svg{width:100%;height:auto}\
.table{overflow-x:auto;margin:1rem 0}table{border-collapse:collapse;font-variant-numeric:tabular-nums}\
th,td{padding:.2rem .6rem;text-align:right;border-bottom:1px solid #e5e5e5;white-space:nowrap}\
th:first-child,td:first-child{text-align:left;padding-left:0;white-space:normal;overflow-wrap:anywhere;min-width:5rem}\
pre{white-space:pre-wrap;overflow-wrap:anywhere;background:#f5f5f5;padding:.6rem}";

/// A page that is filled from top to bottom. Whatever it is given stays text.
#[derive(Debug, Clone)]
pub struct Page {
    title: String,
    body: String,
}

/// Text as HTML, without control characters, and without those that would turn the text around it.
fn escaped(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => html += &format!("&#{};", u32::from(character)),
            '\u{202a}'..='\u{202e}' | '\u{2066}' | '\u{2067}' => {}
            _ if character.is_control() => html.push(' '),
            _ => html.push(character),
        }
    }
    html
}

impl Page {
    /// A page under this heading.
    pub fn new(title: &str) -> Self {
        let title = escaped(title);
        Self { body: format!("<h1>{title}</h1>\n"), title }
    }

    /// A user's name for use within a sentence: cut if long, and with its direction of writing isolated.
    pub fn name(text: &str) -> String {
        let mut characters = text.chars().filter(|c| !matches!(c, '\u{2068}' | '\u{2069}'));
        let start: String = characters.by_ref().take(80).collect();
        format!("\u{2068}{start}{}\u{2069}", if characters.next().is_some() { "…" } else { "" })
    }

    fn element(&mut self, [open, close]: [&str; 2], text: &str) {
        self.body += &format!("<{open}>{}</{close}>\n", escaped(text));
    }

    /// The answer, in larger type.
    pub fn lead(&mut self, text: &str) {
        self.element(["p class=\"lead\"", "p"], text);
    }

    /// A heading.
    pub fn heading(&mut self, text: &str) {
        self.element(["h2"; 2], text);
    }

    /// A paragraph.
    pub fn paragraph(&mut self, text: &str) {
        self.element(["p"; 2], text);
    }

    /// A command, or other text in a fixed width.
    pub fn code(&mut self, text: &str) {
        self.element(["pre"; 2], text);
    }

    /// A table whose first column is set to the left.
    pub fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let cells = |tag: &str, cells: &mut dyn Iterator<Item = &str>| {
            format!(
                "<tr>{}</tr>\n",
                cells.map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))).collect::<String>()
            )
        };
        self.body += "<div class=\"table\"><table>\n";
        self.body += &cells("th", &mut header.iter().copied());
        rows.into_iter()
            .for_each(|row| self.body += &cells("td", &mut row.iter().map(String::as_str)));
        self.body += "</table></div>\n";
    }

    /// Charts side by side, as far as there is room. Their titles become captions.
    pub fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) {
        self.body += "<div class=\"charts\">\n";
        for mut chart in charts {
            let caption = escaped(&std::mem::take(&mut chart.title));
            self.body += &format!(
                "<figure><figcaption>{caption}</figcaption>{}</figure>\n",
                chart.inline_svg(if chart.legend == Legend::Outside { 480 } else { 400 }, 300)
            );
        }
        self.body += "</div>\n";
    }

    /// One chart across the page, on which fine detail can be read.
    pub fn wide_chart(&mut self, mut chart: Chart) {
        let caption = escaped(&std::mem::take(&mut chart.title));
        self.body += &format!(
            "<figure class=\"wide\"><figcaption>{caption}</figcaption>{}</figure>\n",
            chart.inline_svg(1100, 360)
        );
    }

    /// The whole document.
    pub fn html(&self) -> String {
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n{}</body>\n</html>\n",
            self.title, self.body
        )
    }
}
