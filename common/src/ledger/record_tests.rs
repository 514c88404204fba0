use proptest::prelude::*;

use super::*;

fn payloads(position: i64, repeats: usize) -> Vec<String> {
    encode(0, &[(position, Uuid::nil(), json(&"\"민\\".repeat(repeats)))])
}

/// The positions in `topic[start..]`, read one record at a time, each with where to resume after it.
fn read(topic: &[String], start: usize) -> Vec<(i64, usize)> {
    let mut decoder = Decoder::default();
    let records = (0..).zip(topic).skip(start).map(|(offset, text)| Record { offset, payload: text.clone().into() });
    let stretches = records.map(|record| decoder.decode(vec![record]).unwrap());
    stretches.filter_map(|stretch| Some((stretch.entries.first()?.position, stretch.resume_at as usize))).collect()
}

#[test]
fn an_entry_of_any_size_fits_kafkas_default_limit_and_reads_back() {
    let parts = payloads(1, 700_000);
    assert!(parts.len() > 1 && parts.iter().all(|part| part.len() < 1_000_000));

    let records = (0..).zip(parts).map(|(offset, text)| Record { offset, payload: text.into() });
    let stretch = Decoder::default().decode(records.collect()).unwrap();

    assert_eq!(stretch.entries[0].facts::<String>().unwrap(), ["\"민\\".repeat(700_000)]);
}

#[test]
fn a_stray_is_set_aside_and_a_newer_record_is_not() {
    let decode = |text: &str| Decoder::default().decode(vec![Record { offset: 0, payload: text.into() }]);
    for stray in ["hello", "", "{}", r#"{"v":9}"#, r#"{"v":1,"entries":[{}]}"#] {
        assert_eq!(decode(stray).unwrap().strays.len(), 1, "{stray}");
    }
    assert!(decode(r#"{"v":3,"entries":[[]]}"#).is_err());
}

#[test]
fn what_a_replaced_database_sends_late_is_void() {
    let record = |term, position| encode(term, &[(position, Uuid::nil(), String::new())]).remove(0);
    let topic = [record(1, 1), encode(2, &[]).remove(0), record(1, 2), record(1, 3), record(2, 2)];

    assert_eq!(read(&topic, 0), [(1, 1), (2, 5)]);
    let of_first_release = record(1, 3).replace(r#""term":1,"#, "");
    assert_eq!(read(&[record(2, 2), of_first_release], 0), [(2, 1), (3, 2)]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..crate::seeded() })]

    /// Each entry has a try that is cut short, whose other parts a frozen relay sends in the midst of the next entry.
    #[test]
    fn no_entry_is_missed_from_any_place_to_resume(tries in prop::collection::vec((any::<bool>(), 0..3_usize), 3)) {
        let (mut topic, mut late) = (Vec::new(), Vec::new());
        for (position, (is_large, cut)) in (1..).zip(tries) {
            let [mut given_up, mut whole] = [(); 2].map(|()| payloads(position, if is_large { 135_000 } else { 1 }));
            let rest = given_up.split_off(cut.min(given_up.len()));
            whole.splice(1..1, std::mem::replace(&mut late, rest));
            topic.extend(given_up.into_iter().chain(whole));
        }

        for (seen, start) in [(0, 0)].into_iter().chain(read(&topic, 0)) {
            let newest_before = read(&topic[..start], 0).iter().map(|found| found.0).max().unwrap_or(seen);
            let found = read(&topic, start);
            prop_assert!((newest_before + 1..=3).all(|position| found.iter().any(|found| found.0 == position)));
        }
    }
}
