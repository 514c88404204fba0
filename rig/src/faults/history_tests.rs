use super::Violation::*;
use super::*;

fn won(id: &str, code: Option<&str>) -> Told {
    Told::Won { id: id.into(), code: code.map(Into::into) }
}

/// One campaign of two coupons. An answer is (user, told), and a row (user, code).
fn violations(answers: Vec<(u32, Told)>, rows: &[(u32, &str)]) -> Vec<Violation> {
    let start = Instant::now();
    let exchanges = (0..).zip(answers).map(|(turn, (user, told))| {
        let at = |half: u64| start + Duration::from_secs(2 * turn + half);
        Exchange { claim: Claim { drop: 0, user, key: 0 }, sent: at(0), answered: at(1), told }
    });
    let drops = vec![CampaignPlan::numbered(0, 2)];
    let row = |&(user, code): &(u32, &str)| Row {
        campaign: CampaignPlan::name(0),
        user_id: format!("user-{user}"),
        request_key: String::new(),
        code: code.into(),
        redeemed_by: None,
    };
    let history = History { drops, exchanges: exchanges.collect(), ..History::default() };
    history.judge(&rows.iter().map(row).collect::<Vec<_>>()).violations.into_keys().collect()
}

fn sound_and(more: Vec<(u32, Told)>) -> Vec<(u32, Told)> {
    let sound =
        [(1, Told::Repeat), (1, won("a", None)), (2, won("b", Some("B"))), (3, Told::No), (1, won("a", Some("A")))];
    sound.into_iter().chain(more).collect()
}

const SOUND: [(u32, &str); 2] = [(1, "A"), (2, "B")];

#[test]
fn a_sound_history_passes() {
    assert_eq!(violations(sound_and(vec![]), &SOUND), []);
}

#[test]
fn each_broken_ledger_is_caught() {
    assert_eq!(violations(sound_and(vec![(4, Told::Repeat)]), &[(1, "A"), (2, "B"), (4, "D")]), [Oversold]);
    assert_eq!(violations(vec![(1, won("a", None))], &[(1, "A"), (1, "B")]), [Doubled]);
    assert_eq!(violations(vec![(1, Told::Repeat), (2, Told::Repeat)], &[(1, "A"), (2, "A")]), [Doubled]);
    assert_eq!(violations(vec![(1, won("a", None)), (2, Told::No)], &[(1, "A")]), [Stranded]);
    assert_eq!(violations(vec![(1, won("a", None)), (2, Told::No)], &SOUND), [LockedOut]);
    assert_eq!(violations(sound_and(vec![]), &[(1, "A"), (2, "B"), (9, "Z")]), [NeverAsked]);
    assert_eq!(violations(sound_and(vec![]), &[(1, "A"), (2, "other")]), [CodeChanged]);
}

#[test]
fn each_broken_payment_is_caught() {
    let judge = |orders: &[(u64, bool)], redeemed_by: Option<&str>| {
        let payment = |&(order, refund_sent)| Payment {
            code: "A".into(),
            order,
            locked_in_vain: (order == 9).then(Instant::now),
            confirmed: Some(Instant::now()),
            refund_sent,
        };
        let history = History { payments: orders.iter().map(payment).collect(), ..History::default() };
        let row = Row {
            campaign: String::new(),
            user_id: String::new(),
            request_key: String::new(),
            code: "A".into(),
            redeemed_by: redeemed_by.map(Into::into),
        };
        let mut judgement = Judgement::default();
        history.judge_payments(&[row], &mut judgement);
        Vec::from_iter(judgement.violations.into_keys())
    };
    assert_eq!(judge(&[(1, true), (2, false)], Some("2")), []);
    assert_eq!(judge(&[(1, false), (2, false)], Some("2")), [SpentTwice, RedemptionLost]);
    assert_eq!(judge(&[(1, false)], None), [RedemptionLost]);
    assert_eq!(judge(&[(9, true)], None), [LockBroken]);
}

#[test]
fn each_broken_answer_is_caught() {
    assert_eq!(violations(sound_and(vec![(3, won("c", None))]), &SOUND), [AcceptedWithoutCoupon]);
    assert_eq!(violations(sound_and(vec![(2, Told::No), (2, won("b", None))]), &SOUND), [WinnerTurnedAway]);
    assert_eq!(violations(sound_and(vec![(2, won("new", None))]), &SOUND), [ClaimChanged]);
    assert_eq!(violations(sound_and(vec![(3, Told::Nonsense("500".into()))]), &SOUND), [UnexpectedAnswer]);
}
