use firstcome_common::ids::UserId;
use proptest::prelude::*;

use super::*;

fn read(bytes: impl Into<Vec<u8>>, label: Option<&str>) -> Result<Vec<String>> {
    values(Sheet::open(Cursor::new(bytes.into()), label.map(charset).transpose()?)?.column("user_id", None, None)?)
}

fn told(file: &'static str, column: Option<&str>, header: Option<Header>) -> Result<Vec<String>> {
    values(Sheet::open(file.as_bytes(), None)?.column("user_id", column, header)?)
}

fn values(mut column: Column) -> Result<Vec<String>> {
    Ok(column.next_batch::<UserId>(1000)?.iter().map(UserId::to_string).collect())
}

#[test]
fn every_way_of_saving_gives_the_same_values() {
    let utf16: Vec<u8> =
        "\u{feff}name\tUser ID\r\na\t0017\r\nb\t017\r\nc\t17\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16, None).unwrap(), ["0017", "017", "17"]);
    for file in [
        "user_id\n0017\n017\n17",
        "\u{feff}USER_ID\r\n0017\r\n017\r\n17\r\n",
        "0017\n\n017\n 17 \n",
        "```csv\nuser_id\n0017\n017\n17\n```\n",
        "0017;;\r017;;\r17;;\r",
        "| user_id | name |\n|:---|---|\n| 0017 | a |\n| 017 | b |\n| 17 | c |\n",
        " user_id\n---------\n 0017\n 017\n 17\n",
        "user_id\n0017\n\u{feff}user_id\n017\n17",
        "user_id,name\n0017,a\nUser ID,Name\n017,b\n17,c",
        "sep=;\nname;userId;note\nKim, M.;0017;\n;;\nLee;017;\"two\nlines\"\nPark;17\n",
        "user_id,note\n0017,\"one\n\"\n017,\"one\ntwo\n\"\n17,\"say \"\"hi\"\"\"",
        "name, user_id\n5'10\", \"0017\" \nb, '017\nc,'17\n",
        "\u{200e}user_id\u{200b}\n\u{200b}0017\n\u{200b}\n\u{202a}017\u{202c}\n17\u{200f} \n",
        "Members, March\n,\nuser_id,\n\"0017\",\n=\"017\",\nuser_id,\n17,\n",
    ] {
        assert_eq!(read(file, None).unwrap(), ["0017", "017", "17"], "{file}");
    }
}

#[test]
fn a_seat_is_not_taken_for_the_header_nor_a_title_for_a_value() {
    let error = told("IC\nID\nIE\n", Some("id"), None).unwrap_err().to_string();
    assert!(error.contains("`ID` could be a header or a value"), "{error}");
    assert_eq!(read("Members\nuser_id\n1234567\n", None).unwrap(), ["1234567"]);
}

#[test]
fn another_charset_must_be_named() {
    let (bytes, ..) = encoding_rs::EUC_KR.encode("user_id\nkim\n똠민지\n");
    assert_eq!(read(&*bytes, Some("CP949")).unwrap(), ["kim", "똠민지"]);
    let error = read(&*bytes, None).unwrap_err().to_string();
    assert!(error.starts_with("line 3") && error.contains("charset=cp949"), "{error}");
}

#[test]
fn an_export_reads_back_as_it_was() {
    assert_eq!(read("user_id\n'=2+3\n''@a\n'tis\n''7\n", None).unwrap(), ["=2+3", "'@a", "'tis", "'7"]);
}

#[test]
fn what_cannot_be_read_for_certain_is_refused_with_its_cause() {
    for (file, cause) in [
        ("user_id\n1\n2\n8.80123E+12\n", "line 4: `8.80123E+12` is a long number that a spreadsheet"),
        ("user_id\r\n1\r\n\r\n8.80123E+12\r\n", "line 4:"),
        ("user_id\r1\r2\r8.80123E+12\r", "line 4:"),
        ("user_id,name\n1,a\n,b\n", "line 3: user_id is empty"),
        ("user_id\n1,000\n", "line 2: it has more cells than the header"),
        ("user_id\n\"1\n2\n", "line 2"),
        ("user_id,name\n1,\"a\n2,b\n", "quote"),
        ("user_id,name\nu1,\"Ace\nu2,Bo\nu3,\"Cy Lee\"\nu4,Di\n", "line 2: a quote is left open"),
        ("user_id,name\r\nu1,\"Ace\r\nu2,Bo\r\nu3,Cy\"\r\nu4,Di", "line 2: a cell has what look like other rows"),
        ("user_id\n\"u100\"\n\"u10", "line 3: a quote is left open"),
        ("\"u100\"x\nu2\n", "line 1: a quote is left open"),
        ("user_id,name\nu100,a\nu10", "line 3: the file ends in the middle"),
        ("u1\nu2\nuser_id\nu3\n", "could be a header or a value"),
        ("user_id,name\nu1,\"\nu2,\"\nu3,Cy\n", "line 2: a cell has what look like other rows"),
        ("user_id,name\nann,\"Ace\nbob,Bo\ncy,Cy\"\n", "line 2: a cell has what look like other rows"),
        ("user_id\nu1\n\u{feff}\"u2\"\n", "line 3"),
        ("user_id\n1001\n\n(2 rows affected)\n", "line 4"),
        ("user_id\n1001\n(2개 행)\n", "line 3"),
        ("user_id\n1001\n2 rows selected.\n", "line 3"),
        ("user_id\n1001\nTime: 0.412 ms\n", "line 3"),
        ("user_id\n1001\n#BEZUG!\n", "line 3"),
        ("user_id;points\n1001;5\nSumme;5\n", "line 3: `Summe` looks like a row of totals"),
        ("user_id\nu1\nNULL\n", "line 3"),
        ("user_id\n'7001'\n", "line 2"),
        ("id,name\n1,a\n", "none is headed `user_id`"),
        ("user_id,User ID\n1,2\n", "2 columns called"),
        ("Member ID\n1\n2\n", "could be a heading"),
        ("회원번호\n1\n2\n", "could be a heading"),
        ("user_id,points\n1,5\nTotal,5\n", "line 3: `Total` looks like a row of totals"),
        ("user_id10011002", "--data-binary"),
        ("user_id\n1\n#N/A\n", "line 3: `#N/A` looks like something that an export left"),
        ("user_id\n1001.0\n", "line 2"),
        ("user_id\n1\n(1 row)\n", "line 3"),
        ("user_id,points\n1,5\nUser-ID,5\n", "line 3: `User-ID` could be a header or a value"),
        ("user_id\n\n", "no user_id"),
        ("", "no user_id"),
        ("PK\x03\x04", "not CSV"),
    ] {
        let error = read(file, None).expect_err(file).to_string();
        assert!(error.contains(cause), "{file:?}: {error}");
    }
    assert!(read(format!("user_id\n{}", "x".repeat(3 << 20)), None).unwrap_err().to_string().contains("1 MiB"));
}

#[test]
fn a_first_row_is_a_value_only_if_it_looks_like_data_and_like_the_rows_below() {
    for bare in [
        "9\n10\n11\n12",
        "A1\nA2\nB1\nB10",
        "kim@shop.example\nu2@shop.example",
        "SPRING-QJKX-GHCQ\nSPRING-A3CD-EFGH\nSPRING-ACDE-FGHJ",
        "'7000000000101\n'7000000000102",
        "SAVE7K",
        "#1001\n#1002",
        "0\n1\n2",
    ] {
        assert_eq!(read(bare, None).unwrap().len(), bare.lines().count(), "{bare}");
    }
    for headed in [
        "CouponCode\nSAVE7K\nSAVE8K",
        "E-mail\nkim@shop.example",
        "Gutschein\nABCDEFGHJ\nKMNPQRTWX",
        "login\nalice\nbobby",
        "Column1\nSAVE7KA\nSAVE8KB",
        "code1\nuser1\nuser2\nuser3",
        "Batch 2027\nSAVE7K2027",
        "0\n1001\n1002",
        "CODE1\nA3CD7FGH\nQ4KX9HCQ\nW6RT3MNP",
        "Codes",
        "0\n17\n23",
        "user_name\nuser_1001\nuser_1002",
        "coupon_code\ncoupon_A1B2",
    ] {
        let (error, first) = (read(headed, None).unwrap_err().to_string(), headed.lines().next().unwrap());
        assert!([first, "--column", "--no-header"].iter().all(|part| error.contains(part)), "{error}");
        assert_eq!(told(headed, None, Some(Header::Absent)).unwrap()[0], first);
    }
}

#[test]
fn a_caller_can_name_the_column_or_say_where_the_header_is() {
    for (file, column, header) in [
        ("Members\nName,Email Address\nKim,kim\nLee,lee\n", Some("email address"), None),
        ("user_id;ÜBER\n1;kim\n2;lee\n", Some("über"), None),
        ("Login\nkim\nlee\n", None, Some(Header::Present)),
        ("Kim,kim\nLee,lee\n", Some("2"), Some(Header::Absent)),
    ] {
        assert_eq!(told(file, column, header).unwrap(), ["kim", "lee"], "{file}");
    }
    for (file, column, header, cause) in [
        ("u1\nu2\n", Some("Email"), None, "no column `Email`"),
        ("Kim,kim\nLee,lee\n", None, Some(Header::Absent), "number"),
        ("user_id\nu1\n", None, Some(Header::Absent), "is a header"),
    ] {
        assert!(told(file, column, header).unwrap_err().to_string().contains(cause), "{file}");
    }
}

const PIECES: &[&[u8]] = &[
    b"u1",
    b"u22",
    b"0017",
    b"user_id",
    b"name",
    b"Total",
    b"NULL",
    b"1e5",
    b"\n",
    b"\n",
    b"\n",
    b"\r\n",
    b"\r",
    b",",
    b";",
    b"\t",
    b"|",
    b"\"",
    b"\"\"",
    b"'",
    b"=",
    b" ",
    b"---",
    b"```",
    b"sep=;",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\xe9",
    b"\0",
    b"\xea\xb9\x80",
    b"\xe2\x80\x8b",
];

proptest! {
    #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn whatever_a_csv_writer_wrote_reads_back_whole(notes in prop::collection::vec("[a \"',;\t|\r\n]{0,8}", 1..30), separator in 0..4_usize) {
        let mut writer = csv::WriterBuilder::new().delimiter(b",;\t|"[separator]).from_writer(Vec::new());
        writer.write_record(["note", "user_id"]).unwrap();
        let users: Vec<_> = (0..notes.len()).map(|number| format!("u{number}")).collect();
        notes.iter().zip(&users).for_each(|(note, user)| writer.write_record([note, user]).unwrap());
        prop_assert_eq!(read(writer.into_inner().unwrap(), None).unwrap(), users);
    }

    #[test]
    fn fuzz_any_file_reads_the_same_in_any_pieces_and_no_value_is_made_up(
        has_header: bool,
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..30),
    ) {
        let file = [if has_header { b"user_id\n".as_slice() } else { b"" }, &pieces.concat()].concat();
        let bytewise = file.iter().fold(Box::new(std::io::empty()) as Box<dyn Read + Send>, |so_far, byte| {
            Box::new(so_far.chain(Cursor::new([*byte])))
        });
        let slowly = Sheet::open(bytewise, None).and_then(|sheet| values(sheet.column("user_id", None, None)?));

        let whole = read(file.clone(), None);

        prop_assert_eq!(whole.as_ref().ok(), slowly.as_ref().ok());
        if let (Ok(values), Ok(text)) = (whole, String::from_utf8(file)) {
            let unquoted = text.replace('"', "");
            prop_assert!(values.iter().all(|value| unquoted.contains(&value.replace('"', ""))), "{:?}", values);
        }
    }

    #[test]
    fn a_stray_quote_never_costs_a_row_without_a_word(quoted: [bool; 12], stray in 0..12_usize) {
        let name = |row| if row == stray { "\"Ace" } else if quoted[row] { "\"Cy Lee\"" } else { "Bo" };
        let file: String = (0..12).map(|row| format!("u{row},{}\n", name(row))).collect();
        let error = read(format!("user_id,name\n{file}"), None).unwrap_err().to_string();
        prop_assert!(error.contains(&format!("line {}:", stray + 2)), "{}", error);
    }
}
