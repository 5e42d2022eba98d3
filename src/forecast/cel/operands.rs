//! Rewrites an expression so that each operand passes a check. The check charges the operand's size
//! to the evaluation, and stops an unknown value before an operator can take it for some other one.
//!
//! An unknown value becomes an error, which `&&`, `||`, `all` and `exists` absorb where their other
//! operands decide. So a result that does not hang on the unknown is still given.

use std::cell::{Cell, RefCell};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::types::{
    CelBool, CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::value::{OpenMap, OtherKeys, Troubled, Unknown};
use super::{COMPOSITE, Trouble};

/// In values, or in tens of bytes of text. An ordinary policy needs a few thousand for a pod.
const MOST_COST: usize = 200_000;
/// Evaluation recurses, and its frames are large.
const MOST_DEPTH: usize = 40;

/// No expression can spell these names.
const CHECK: &str = "@check";
const MISSING_FUNCTION: &str = "@missing";

/// Their time or their result grows with the product of their operands' sizes.
const QUADRATIC: [&str; 7] = [
    "distinct",
    "format",
    "join",
    "replace",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
];
/// They hand an operand on without looking into it.
const PASSING_ON: [&str; 6] = ["dyn", "hasValue", "optional.of", "or", "orValue", "value"];

thread_local! {
    static COST: Cell<usize> = const { Cell::new(0) };
    static FIRST_UNKNOWN: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// How much of an operand must be known.
#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
enum Need {
    Nothing,
    /// For `has` of a variable of the policy, which is true once that has a value.
    Presence,
    /// Its length or its keys.
    Shape,
    /// What `in` looks at: the items of a list, or one key of a map.
    Members,
    Whole,
    /// As `Whole`, at the square of the cost.
    WholeSquared,
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CHECK, CHECK, vec![DYN_TYPE, DYN_TYPE], check)?;
    env.add_overload(MISSING_FUNCTION, MISSING_FUNCTION, vec![DYN_TYPE], missing)
}

/// Runs one evaluation, adds to `cost`, and also gives the first unknown that it met.
pub(super) fn metered<T>(cost: &Cell<usize>, evaluate: impl FnOnce() -> T) -> (T, Option<String>) {
    COST.set(cost.get());
    FIRST_UNKNOWN.take();
    let result = evaluate();
    cost.set(COST.get());
    (result, FIRST_UNKNOWN.take())
}

pub(super) fn unknown(why: &str) -> ExecutionError {
    FIRST_UNKNOWN.with_borrow_mut(|first| _ = first.get_or_insert_with(|| why.to_owned()));
    ExecutionError::function_error(CHECK, why)
}

pub(super) fn guarded(mut expression: IdedExpr, env: &Env) -> Result<IdedExpr, String> {
    guard(&mut expression, env, 0)?;
    Ok(expression)
}

fn guard(node: &mut IdedExpr, env: &Env, depth: usize) -> Result<(), String> {
    if depth > MOST_DEPTH {
        return Err(format!("it is nested more than {MOST_DEPTH} deep"));
    }
    let mut operands: Vec<(&mut IdedExpr, Option<Need>)> = Vec::new();
    if let Expr::Call(call) = &node.expr
        && !is_operator(&call.func_name)
        && env.function(&name_of(call, env)).is_none()
    {
        let why = format!("Drainsight lacks the function {}", call.func_name);
        let why = literal(LiteralValue::String(why.into()));
        *node = call_of(MISSING_FUNCTION, vec![why]);
        return Ok(());
    }
    if let Expr::Select(select) = &mut node.expr
        && matches!(&select.operand.expr, Expr::Ident(name) if name == COMPOSITE)
    {
        let is_test = std::mem::take(&mut select.test);
        check_before_use(
            node,
            if is_test {
                Need::Presence
            } else {
                Need::Nothing
            },
        );
        return Ok(());
    }
    match &mut node.expr {
        Expr::Call(call) => {
            let name = name_of(call, env);
            let has_null = call.args.iter().any(is_null);
            let target = call.target.as_deref_mut();
            // The target of `sets.contains` is a part of its name.
            let target = target.filter(|_| name == call.func_name);
            for (place, operand) in target.into_iter().chain(&mut call.args).enumerate() {
                operands.push((operand, need_of(&name, place, has_null)));
            }
        }
        Expr::Comprehension(each) => operands.extend([
            (&mut each.iter_range, Some(Need::Shape)),
            (&mut each.accu_init, None),
            (&mut each.loop_cond, None),
            (&mut each.loop_step, None),
            (&mut each.result, None),
        ]),
        Expr::List(list) => {
            for item in &mut list.elements {
                operands.push((item, Some(Need::Nothing)));
            }
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    operands.push((&mut entry.key, Some(Need::Whole)));
                    operands.push((&mut entry.value, Some(Need::Nothing)));
                }
            }
        }
        Expr::Select(select) => operands.push((&mut select.operand, None)),
        Expr::Struct(_) | Expr::Unspecified => return Err("it builds a typed object".into()),
        Expr::Ident(_) | Expr::Literal(_) => {}
    }
    for (operand, need) in operands {
        guard(operand, env, depth + 1)?;
        // The crate builds the result of `map` and `filter` in place only if it finds these bare.
        // The items of a list that is written out have been checked.
        let is_exempt = match &operand.expr {
            Expr::Ident(name) => name.starts_with('@'),
            Expr::List(_) => need == Some(Need::Shape),
            _ => false,
        };
        if let Some(need) = need.filter(|_| !is_exempt) {
            check_before_use(operand, need);
        }
    }
    Ok(())
}

fn check_before_use(operand: &mut IdedExpr, need: Need) {
    let need = literal(LiteralValue::Int((need as i64).into()));
    *operand = call_of(CHECK, vec![std::mem::take(operand), need]);
}

/// `None` for an operand that costs nothing, and of which the operator refuses an unknown itself.
fn need_of(function: &str, place: usize, has_null: bool) -> Option<Need> {
    match function {
        operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT if place == 0 => None,
        operators::CONDITIONAL if place > 0 => None,
        operators::NOT_STRICTLY_FALSE => None,
        // An unknown value is there, so it is not null.
        operators::EQUALS | operators::NOT_EQUALS if has_null => None,
        operators::IN if place == 1 => Some(Need::Members),
        operators::ADD | "size" => Some(Need::Shape),
        name if PASSING_ON.contains(&name) => Some(Need::Nothing),
        name if QUADRATIC.contains(&name) => Some(Need::WholeSquared),
        _ => Some(Need::Whole),
    }
}

fn is_operator(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_alphabetic()) || name.contains('@')
}

/// With its namespace, if it has one.
fn name_of(call: &CallExpr, env: &Env) -> String {
    let qualified = match call.target.as_ref().map(|target| &target.expr) {
        Some(Expr::Ident(namespace)) => Some(format!("{namespace}.{}", call.func_name)),
        _ => None,
    };
    let declared = qualified.filter(|name| env.function(name).is_some());
    declared.unwrap_or_else(|| call.func_name.clone())
}

fn is_null(node: &IdedExpr) -> bool {
    matches!(node.expr, Expr::Literal(LiteralValue::Null))
}

fn literal(value: LiteralValue) -> IdedExpr {
    let expr = Expr::Literal(value);
    IdedExpr { id: 0, expr }
}

fn call_of(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    let expr = Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    });
    IdedExpr { id: 0, expr }
}

fn missing<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let why = args[0].downcast_ref::<CelString>();
    Err(unknown(why.map_or("", CelString::inner)))
}

fn check<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let need = args[1].downcast_ref::<CelInt>();
    let need = need.and_then(|need| Need::from_repr(*need.inner() as usize));
    let operand = args.swap_remove(0);
    match operand.downcast_ref() {
        Some(Troubled(Trouble::Fails(why))) => {
            return Err(ExecutionError::function_error(COMPOSITE, why));
        }
        Some(Troubled(Trouble::Unknown(why))) => return Err(unknown(why)),
        None => {}
    }
    let mut measure = Measure::default();
    if COST.get() <= MOST_COST {
        measure.add(&*operand);
    }
    let cost = match need {
        Some(Need::WholeSquared) => measure.size.saturating_mul(measure.size),
        _ => measure.size,
    };
    COST.set(COST.get().saturating_add(cost));
    if COST.get() > MOST_COST {
        return Err(unknown("it costs more than Drainsight spends on a policy"));
    }
    let is_list = operand.downcast_ref::<CelList>().is_some();
    let why = match need {
        Some(Need::Presence) => return Ok(CowVal::owned(CelBool::from(true))),
        Some(Need::Nothing) => None,
        Some(Need::Shape) => unknown_shape(&*operand),
        Some(Need::Members) if !is_list => operand.downcast_ref().map(|Unknown(why)| &**why),
        _ => measure.unknown,
    };
    match why {
        Some(why) => Err(unknown(why)),
        None => Ok(operand),
    }
}

/// Why not even the length or the keys of a value are known.
fn unknown_shape(value: &dyn Val) -> Option<&str> {
    match (value.downcast_ref(), value.downcast_ref::<OpenMap>()) {
        (Some(Unknown(why)), _) => Some(why),
        (_, Some(map)) => match &map.others {
            OtherKeys::Unknown(why) => Some(why),
            OtherKeys::EmptyMap => None,
        },
        _ => None,
    }
}

#[derive(Default)]
struct Measure<'b> {
    size: usize,
    /// Why some part is not known. Of several, the first by its text, since maps have no order.
    unknown: Option<&'b str>,
}

impl<'b> Measure<'b> {
    fn add(&mut self, value: &'b dyn Val) {
        self.size += 1;
        self.unknown = self.unknown.into_iter().chain(unknown_shape(value)).min();
        if let Some(text) = value.downcast_ref::<CelString>() {
            self.size += text.inner().len() / 10;
        } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
            self.size += bytes.inner().len() / 10;
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            for item in list.inner() {
                self.add(&**item);
            }
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            for item in map.inner().values() {
                self.add(&**item);
            }
        } else if let Some(map) = value.downcast_ref::<OpenMap>() {
            self.add(&*map.listed);
        } else if let Some(inner) = value.downcast_ref().and_then(CelOptional::inner) {
            self.add(inner);
        }
    }
}
