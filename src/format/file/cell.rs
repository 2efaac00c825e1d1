//! Which CSV cells are numbers, whether they are written `1234.5`, `1234,5` or `1.234,5`.

use std::borrow::Cow;

/// What a cell reads as.
#[derive(Debug, PartialEq)]
pub enum Reading<'a> {
    Text,
    /// In JSON's spelling.
    Number(Cow<'a, str>),
    /// `1,234` or `1.234`, where nothing tells a fraction from thousands.
    Ambiguous,
}

/// Which marks a file's unmistakable numbers put before their fractions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    point: bool,
    comma: bool,
    delimiter: u8,
}

impl Marks {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: u8) -> Self {
        let mut marks = Self { delimiter, ..Self::default() };
        for cell in cells.map(str::trim) {
            let (point, comma) = (spelled(cell, '.').is_some(), spelled(cell, ',').is_some());
            marks.point |= point && !comma && cell.contains('.');
            marks.comma |= comma && !point && cell.contains(',');
        }
        // Between commas, `"1,5"` is more likely a list, and says nothing about `1.234`.
        Self { comma: marks.comma && delimiter != b',', ..marks }
    }

    /// Whether the cell's commas could as well part the items of a list.
    pub fn may_be_list(self, cell: &str) -> bool {
        let is_thousands = || self.point && spelled(cell, '.').is_some();
        self.delimiter == b',' && cell.contains(',') && !is_thousands()
    }

    pub fn read(self, cell: &str) -> Reading<'_> {
        if !cell.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '.' | '\u{2212}')) {
            return Reading::Text;
        }
        match (spelled(cell, '.'), spelled(cell, ',')) {
            (None, None) => Reading::Text,
            (Some(point), Some(comma)) if point != comma => match (self.point, self.comma) {
                (true, false) => Reading::Number(point),
                (false, true) => Reading::Number(comma),
                (false, false) if cell.contains('.') => Reading::Number(point),
                // Spreadsheets use semicolons where the comma is the decimal mark.
                (false, false) if self.delimiter == b';' => Reading::Number(comma),
                _ => Reading::Ambiguous,
            },
            (Some(number), _) | (_, Some(number)) => Reading::Number(number),
        }
    }
}

/// Watches a column for hexadecimal ids, some of which look like numbers by chance.
#[derive(Default)]
pub struct Ids {
    /// Bit sets of the lengths of its whole numbers, and of its ids that are no numbers.
    numbers: u64,
    ids: u64,
    has_doubted: bool,
}

impl Ids {
    /// `4521e87`. A program prints a point or a sign with an exponent, and a person few digits.
    pub fn has_bare_exponent(number: &str) -> bool {
        number.len() > 4
            && number.contains(['e', 'E'])
            && number.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    /// Whether this is the first cell to show that the column's cells may be misread.
    pub fn first_doubt(&mut self, cell: &str, reading: &Reading) -> bool {
        if self.has_doubted
            || !(4..64).contains(&cell.len())
            || !cell.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            return false;
        }
        let is_number = *reading != Reading::Text;
        if is_number {
            self.numbers |= 1 << cell.len();
        } else if cell.contains(char::is_alphabetic) {
            self.ids |= 1 << cell.len();
        }
        self.has_doubted =
            self.numbers & self.ids != 0 || is_number && Self::has_bare_exponent(cell);
        self.has_doubted
    }
}

/// The number that `cell` is if `mark` comes before its fraction, in JSON's spelling.
fn spelled(cell: &str, mark: char) -> Option<Cow<'_, str>> {
    let all_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let unsigned = cell.strip_prefix(['-', '\u{2212}']).unwrap_or(cell);
    let (number, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once(mark).map_or((number, None), |(w, f)| (w, Some(f)));
    if fraction.is_some_and(|digits| !all_digits(digits))
        || whole.len() > 1 && whole.starts_with('0')
    {
        return None;
    }
    let is_plain = all_digits(whole);
    let is_only_fraction = whole.is_empty() && fraction.is_some();
    if !is_plain && !is_only_fraction {
        let other = if mark == '.' { ',' } else { '.' };
        let groups: Vec<_> = whole.split([other, '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
        let grouped = groups.iter().all(|group| all_digits(group))
            && groups[0].len() <= 3
            && groups[1..].iter().all(|group| group.len() == 3);
        let is_address = groups.len() == 4 && fraction.is_none() && whole.contains('.');
        if !grouped || is_address {
            return None;
        }
    }
    let is_json = is_plain && (mark == '.' || fraction.is_none()) && !cell.starts_with('\u{2212}');
    let json = if is_json {
        Cow::Borrowed(cell)
    } else {
        let sign = if unsigned.len() < cell.len() { "-" } else { "" };
        let digits: String = whole.chars().filter(char::is_ascii_digit).collect();
        let zero = if digits.is_empty() { "0" } else { "" };
        let point = if fraction.is_some() { "." } else { "" };
        Cow::Owned([sign, zero, &digits, point, fraction.unwrap_or(""), exponent].concat())
    };
    // Digits too many for an integer are a name, such as a SIM card's, that a float would blur.
    let fits = match (fraction, exponent) {
        (None, "") => json.len() < 19 || json.parse::<i64>().is_ok(),
        (_, "") if json.len() < 300 => true,
        _ => json.parse().is_ok_and(f64::is_finite),
    };
    fits.then_some(json)
}
