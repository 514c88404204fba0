use super::*;
use crate::ids::UserId;

fn read(bytes: impl Into<Vec<u8>>, label: Option<&str>) -> Result<Vec<String>> {
    let mut column = Column::open(Cursor::new(bytes.into()), "user_id", label.map(charset).transpose()?)?;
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
        "Members, March\n,\nuser_id,\n\"0017\",\n=\"017\",\nuser_id,\n17,\n",
    ] {
        assert_eq!(read(file, None).unwrap(), ["0017", "017", "17"], "{file}");
    }
}

#[test]
fn a_seat_is_not_taken_for_the_header_nor_a_title_for_a_value() {
    let error = Column::open(Cursor::new("IC\nID\nIE\n"), "id", None).err().unwrap().to_string();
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
    assert_eq!(read("user_id\n'=2+3\n''@a\n'tis\n", None).unwrap(), ["=2+3", "'@a", "'tis"]);
}

#[test]
fn what_cannot_be_read_for_certain_is_refused_with_its_cause() {
    for (file, cause) in [
        ("user_id\n1\n2\n8.80123E+12\n", "line 4: `8.80123E+12` is a long number that a spreadsheet"),
        ("user_id\r\n1\r\n\r\n8.80123E+12\r\n", "line 4:"),
        ("user_id\r1\r2\r8.80123E+12\r", "line 4:"),
        ("user_id,name\n1,a\n,b\n", "line 3: user_id is empty"),
        ("user_id\n1,000\n", "line 2: it has more than 1 columns"),
        ("user_id\n\"1\n2\n", "line 2"),
        ("user_id,name\n1,\"a\n2,b\n", "quote"),
        ("id,name\n1,a\n", "none is headed `user_id`"),
        ("user_id,User ID\n1,2\n", "2 columns called"),
        ("Member ID\n1\n2\n", "looks like a heading"),
        ("회원번호\n1\n2\n", "looks like a heading"),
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
