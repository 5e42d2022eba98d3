use serde_json::json;

use super::*;

fn evaluate(text: &str) -> Result<bool, Trouble> {
    let hidden = || Value::unknown("it is hidden");
    let container = Value::map([("name", "app".into()), ("args", hidden())]);
    let mut variables = Variables::default();
    variables.set("c", container.clone());
    variables.set("all", Value::list([container]));
    variables.set("known", (&json!({"tags": ["a", "b"], "n": 2})).into());
    let open = OtherKeys::Unknown("it is open".into());
    variables.set(
        "open",
        Value::open_map([("name", "x".into()), ("none", Value::null())], open),
    );
    let gpu = Value::map([("driver", Value::semver("1.2.3"))]);
    let domains = Value::open_map([("gpu.example.com", gpu)], OtherKeys::EmptyMap);
    variables.set("attributes", domains);
    for (name, text) in [
        ("n", "known.n"),
        ("failing", "known.absent"),
        ("doubtful", "c.args[0]"),
    ] {
        variables.define(name, &Expression::of(text));
    }
    Expression::of(text).holds(&variables)
}

#[test]
fn kubernetes_functions_are_there() {
    for text in [
        "quantity('1Gi').isGreaterThan(quantity('500Mi'))",
        "quantity('1').compareTo(quantity('1000m')) == 0 && quantity('1') == quantity('1000m')",
        "quantity('2k').sub(quantity('500')).asInteger() == 1500 && !isQuantity('x')",
        "attributes['gpu.example.com'].driver.isLessThan(semver('1.10.0'))",
        "!has(attributes['other.example.com'].driver) && !('other.example.com' in attributes)",
        "'a,b'.split(',').all(tag, tag in known.tags) && sets.contains(known.tags, ['a'])",
        "known.?absent.orValue(3) == 3 && 'v12'.matches('^v[0-9]+$')",
        "'a:1.2'.findAll('[0-9]') == ['1', '2'] && 'a:1'.find(':.*') == ':1' && 'a'.find('b') == ''",
        "cel.bind(n, known.n, n * n == 4) && known.tags.map(t, t + '!')[1] == 'b!'",
        "known.all(key, value, key != '') && known.tags.filter(t, t != 'a') == ['b']",
    ] {
        assert_eq!(evaluate(text), Ok(true), "{text}");
    }
}

#[test]
fn a_result_that_does_not_hang_on_the_unknown_is_given() {
    for text in [
        "has(c.args) && !has(c.command) && 'args' in c && size(c) == 2 && c != null",
        "c.args[0] == 'x' || c.name == 'app'",
        "!(c.args[0] == 'x' && c.name == 'other')",
        "(all + all).all(each, each.name == 'app') && all.map(each, each.args).size() == 1",
        "c.?args.hasValue() && open.name == 'x' && 'name' in open",
        "missing(1) || true",
        "has(variables.n)",
        "!has(open.none) && !('none' in open) && (variables.failing || variables.n == 2)",
    ] {
        assert_eq!(evaluate(text), Ok(true), "{text}");
    }
}

#[test]
fn an_unknown_value_never_passes_for_another_or_for_an_absent_one() {
    for text in [
        "c.args",
        "c.args == []",
        "c.args != ['x']",
        "c == {'name': 'app'}",
        "[c.args] == [1]",
        "'x' in c.args",
        "'x' in [c.args]",
        "c.args in ['x']",
        "size(c.args) == 0",
        "has(c.args.x)",
        "c.args.?x.orValue(true)",
        "c.?args.orValue([]) == []",
        "c.args.all(each, false)",
        "type(c.args) == list",
        "has(open.other)",
        "'other' in open",
        "open.?other.orValue(true)",
        "open.all(key, key == 'name')",
        "size(open) == 1",
        "c.args[0] == 'x' || known.absent",
        "missing(1) || known.absent",
        "authorizer.group('').check('get').allowed()",
        "variables.doubtful != null",
        "1 +",
    ] {
        let result = evaluate(text);
        assert!(
            matches!(result, Err(Trouble::Unknown(_))),
            "{text}: {result:?}"
        );
    }
}

#[test]
fn an_absent_field_fails_as_it_does_in_kubernetes() {
    let failure = Trouble::Fails("there is no such key as absent".into());
    assert_eq!(evaluate("known.absent == 1"), Err(failure.clone()));
    assert_eq!(evaluate("variables.failing != null"), Err(failure));
}

#[test]
fn an_expression_that_is_too_costly_is_given_up() {
    let doubled = |seed: &str, twice: &str| {
        let open = format!("cel.bind(v, {twice}, ").repeat(22);
        format!("cel.bind(v, {seed}, {open}size(v) > 0{})", ")".repeat(22))
    };
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    for text in [
        format!("{ten}.all(a, ").repeat(12) + "true" + &")".repeat(12),
        "lists.range(9000).all(a, lists.range(9000).all(b, true))".into(),
        doubled("'0123456789'", "v + v"),
        doubled("[1]", "[v, v]"),
        doubled("'0123456789'", "v.replace('', v)"),
        "1".to_owned() + &"+1".repeat(9900) + " > 0",
        "(".repeat(5000) + "true" + &")".repeat(5000),
        "missing(1)".to_owned() + &"+1".repeat(38) + ">0",
        "true".to_owned() + &" ".repeat(MOST_BYTES),
    ] {
        let result = evaluate(&text);
        assert!(
            matches!(result, Err(Trouble::Unknown(_))),
            "{text:.80}: {result:?}"
        );
    }
}
