//! Each way of saving a file gives the clean file's events, or a message that names the cause.

use std::io::{Cursor, Write};

use super::*;
use crate::catalog::Stream;

const CLEAN: [&str; 2] = [r#"1000 ["é, b",1.5]"#, r#"2000 ["007",-20]"#];

/// Warnings, then each record's line and what it gave; or why the file was refused.
pub(super) fn read(settings: &str, columns: &[&str], bytes: &[u8]) -> Vec<String> {
    let (stream, projection): (Stream, _) =
        ((*catalog(settings).streams["s"]).clone(), projection(columns));
    let mut lines = Vec::new();
    let mut read_all = || -> std::io::Result<()> {
        let expected = Expected::of_stream(&stream, &projection);
        let mut reader =
            FileReader::open("data", Box::new(Cursor::new(bytes.to_vec())), &expected)?;
        let mut decoder = Decoder::for_file(&stream, StreamId(0), &projection, reader.schema());
        let mut chunk = Chunk::default();
        while reader.read(&mut chunk)? {
            lines.append(&mut chunk.warnings);
            for (line, record) in chunk.records() {
                let outcome = record.map(|bytes| shown(&mut decoder, &Record::bare(bytes, 0)));
                lines.push(format!("{line}: {}", outcome.unwrap_or_else(ToString::to_string)));
            }
        }
        Ok(())
    };
    let refusal = read_all().err().map(|error| error.to_string());
    lines.into_iter().chain(refusal).collect()
}

fn usual(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read("{time: ts}", &["user_id", "amount"], bytes.as_ref())
}

#[track_caller]
fn assert_clean(bytes: &[u8]) {
    let lines = usual(bytes);
    let events: Vec<_> =
        lines.iter().map(|line| line.split_once(": ").map_or(&**line, |it| it.1)).collect();
    assert_eq!(events, CLEAN, "{}", bytes.escape_ascii());
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_layout_in_every_encoding_gives_the_clean_events() {
    let (a, b) =
        (r#"{"ts":1,"user_id":"é, b","amount":1.5}"#, r#"{"ts":2,"user_id":"007","amount":-20}"#);
    let pretty = |json| format!("{:#}", serde_json::from_str::<serde_json::Value>(json).unwrap());
    let layouts = [
        format!("{a}\n{b}\n"),
        format!("\n  {a} \n\n \n{b}"),
        format!("[{a}, {b}]"),
        format!("[{a}]\n[{b}]\n"),
        format!("[\n{a},\n{b}\n]\n"),
        format!("{a}{b}"),
        format!("{a},\n{b},\n"),
        format!("{}\n{}\n", pretty(a), pretty(b)),
        format!("[{},\n{}]", pretty(a), pretty(b)),
        "ts,user_id,amount\n1,\"é, b\",1.5\n2,007,-20".into(),
        "\"ts\",\"user_id\",\"amount\"\n\"1\",\"é, b\",\"1.5\"\n\"2\",\"007\",\"-20\"\n".into(),
        "ts\tuser_id\tamount\n1\té, b\t1.5\n2\t007\t-20\n".into(),
        "sep=;\nts;user_id;amount\n1;é, b;1,5\n2;007;-20\n".into(),
        "Payments, by day;;\n;;\n TS ;User ID;Amount;\n\n1;é, b;1,50;\n;;;\n2;007;-20;\n".into(),
        "|amount|userId|ts\n0|1.5|é, b|1\n|amount|userId|ts\n1|-20|007|2\n".into(),
    ];
    for layout in layouts {
        for text in [
            layout.replace('\n', "\r\n"),
            layout.replace('\n', "\r"),
            format!("\u{feff}{layout}"),
            layout,
        ] {
            assert_clean(text.as_bytes());
            assert_clean(&[gzip(&text.as_bytes()[..9]), gzip(&text.as_bytes()[9..])].concat());
            assert_clean(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
            assert_clean(&text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
        }
    }
}

#[test]
fn avro_containers_are_read_in_every_codec() {
    let schema = r#"{"type": "record", "name": "R", "fields": [{"name": "ts", "type": "long"},
        {"name": "user_id", "type": "string"}, {"name": "amount", "type": ["long", "double"]}]}"#;
    let schema = apache_avro::Schema::parse_str(schema).unwrap();
    for codec in ["null", "deflate", "snappy", "zstandard"] {
        use apache_avro::types::Value as Avro;
        let mut writer =
            apache_avro::Writer::with_codec(&schema, Vec::new(), codec.parse().unwrap()).unwrap();
        for (ts, user, amount) in [
            (1, "é, b", Avro::Union(1, Avro::Double(1.5).into())),
            (2, "007", Avro::Union(0, Avro::Long(-20).into())),
        ] {
            let fields = [("ts", Avro::Long(ts)), ("user_id", user.into()), ("amount", amount)];
            writer
                .append_value(Avro::Record(fields.map(|(name, it)| (name.into(), it)).into()))
                .unwrap();
            writer.flush().unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        assert_clean(&bytes);
        assert_eq!(
            usual(&bytes[..bytes.len() - 3]),
            [&*format!("1: {}", CLEAN[0]), "the Avro file is damaged: it is cut short"]
        );
    }
}

#[test]
fn a_bad_record_has_its_line_and_spoils_no_other() {
    let ends_early = "malformed: invalid JSON: it ends too early";
    assert_eq!(
        usual("{\"ts\":\n\n{\"ts\":2}\n"),
        [&*format!("1: {ends_early}"), "3: 2000 [null,null]"]
    );
    assert_eq!(
        usual("[\n {\"ts\": 1,\n {\"ts\": 2},\n 3"),
        [
            &*format!("2: {ends_early}"),
            "3: 2000 [null,null]",
            "4: not_an_object: an event must be an object, not 3",
        ]
    );
    assert_eq!(usual("[{\"ts\":1},")[1], "1: the list has no `]`: the file may be cut short");
    assert_eq!(usual(b"ts,user_id,amount\r\n\r\n1,\"a\r\nb\",1\r\n2,a,b,3\r\n3,\xe9,1\r\n4,a\r\n5,\"a,1\r\n6,a,1"), [
        "line 7 has 2 cells, and the header 3; missing cells are null",
        r#"3: 1000 ["a\r\nb",1]"#,
        "5: the row has 4 cells, and the header 3: a cell that holds the delimiter needs quotes",
        "6: invalid_utf8: `user_id` holds bytes that aren't text; if its text isn't UTF-8, name what it is, as in `encoding: windows-1252`",
        r#"7: 4000 ["a",null]"#,
        "8: a cell begins with a quote that isn't closed", r#"9: 6000 ["a",1]"#,
    ]);
}

#[test]
fn a_line_past_the_limit_is_refused_alone() {
    let bytes =
        [&b"{\"ts\":1}\n"[..], &vec![b'x'; MAX_RECORD_BYTES + (1 << 20)], b"\n{\"ts\":3}"].concat();
    assert_eq!(
        usual(bytes)[1..],
        ["2: the record is larger than the limit of 64 MiB", "3: 3000 [null,null]"]
    );
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    assert_eq!(
        usual("tss,amount\n1,2\n"),
        ["`time` names `ts`, but the header has no such column; did you mean `tss`?"]
    );
    assert_eq!(
        usual("ts,Amount,AMOUNT\n1,2,3\n"),
        ["columns 2 and 3 are both named `amount`; rename one"]
    );
    assert_eq!(
        usual("ts,amount\n1,2\n")[0],
        "`user_id` is always null: the header has no such column, only: ts, amount"
    );
    assert!(usual(b"PK\x03\x04...")[0].contains("save the sheet as CSV"));
    assert!(
        usual(&gzip(b"{\"ts\":1}\n")[..12])[0].starts_with("the gzip data is damaged or cut short")
    );
    assert!(usual("").is_empty() && usual("\n\n").is_empty() && usual("[]").is_empty());
}

#[test]
fn cells_are_numbers_only_where_that_is_plain() {
    let cells = |settings: &str, delimiter: char, cells: &[&str]| -> String {
        let rows: String = cells.iter().map(|cell| format!("1{delimiter}\"{cell}\"\n")).collect();
        let lines = read(settings, &["x"], format!("ts{delimiter}x\n{rows}").as_bytes());
        let cell = |line: &String| {
            line.split_once("1000 [").map_or(format!("<{line}>"), |it| it.1.replace(']', " "))
        };
        lines.iter().map(cell).collect()
    };
    let plain = [
        "0",
        "007",
        "-.5",
        "1e3",
        "",
        "TRUE",
        "+49",
        "1.2.3",
        "10.100.200.100",
        "89490200001234567890",
        "NaN",
        "1e",
    ];
    assert_eq!(
        cells("{time: ts}", ',', &plain),
        r#"0 "007" -0.5 1000.0 null true "+49" "1.2.3" "10.100.200.100" "89490200001234567890" "NaN" "1e" "#
    );
    assert_eq!(cells("{time: ts}", ';', &["1.234,5", "1.234", "1,234"]), "1234.5 1234 1.234 ");
    assert_eq!(cells("{time: ts}", ';', &["1,234.5", "1.234", "1,234"]), "1234.5 1.234 1234 ");
    assert_eq!(cells("{time: ts}", ',', &["6,700", "0.5"]), "6700 0.5 ");
    let dressed = b"t;x\n19700102,0;1\n19.700.102;1\n";
    let days = read("{time: {field: t, format: '%Y%m%d'}}", &[], dressed);
    assert_eq!(days, ["2: 86400000000 []", "3: 86400000000 []"]);
    assert!(cells("{time: ts}", '\t', &["1,234"]).contains("may be a fraction or thousands"));
    assert!(cells("{time: ts}", ',', &["1,5"]).ends_with(r#"set `fields: {x: float}`>"1,5" "#));
    assert_eq!(cells("{time: ts, fields: {x: float}}", ',', &["1,5", "007"]), "1.5 7.0 ");
    assert_eq!(
        cells("{time: ts, fields: {x: string}}", ',', &["1.50", "true"]),
        r#""1.50" "true" "#
    );
}

#[test]
fn a_dotted_column_is_a_nested_field() {
    let lines =
        read("{time: ts}", &["geo.lat", "geo.lon", "*"], b"geo.lat,ts,Geo.Lon,Note\n1,2,3,x\n");
    assert_eq!(lines, [r#"2: 2000 [1,3,{"geo":{"lat":1,"lon":3},"ts":2,"Note":"x"}]"#]);
}
