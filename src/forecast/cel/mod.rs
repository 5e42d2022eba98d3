//! CEL, as admission policies, webhooks' match conditions and device selectors use it.
//!
//! The `cel` crate parses and evaluates. This module adds Kubernetes' quantities and versions, a
//! bound on cost, and values that are only partly known. An expression whose result hangs on the
//! unknown part is [`Trouble::Unknown`], and is never answered as if that part were absent.

mod library;
mod operands;
#[cfg(test)]
mod tests;
mod value;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;

use cel::common::types::{CelBool, CelString};
use cel::{Context, Env, ExecutionError, IdedExpr};

pub(super) use value::{OtherKeys, Value};

/// The parser's time and stack grow with the text.
const MOST_BYTES: usize = 20_000;
/// The parser recurses once for each operator of a chain. Only the part that it uses takes memory.
const PARSER_STACK_BYTES: usize = 256 << 20;
/// The name under which the variables of a policy stand.
const COMPOSITE: &str = "variables";
const MOST_REMEMBERED: usize = 4096;

static ENV: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(library::environment().expect("no function is declared twice")));

/// Why an expression has no value. Each holds a clause that can follow "because".
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    /// It fails in Kubernetes too, as when it reads a field that is absent.
    Fails(String),
    /// Kubernetes may have an answer, and we have none.
    Unknown(String),
}

/// A compiled expression. One that does not compile is [`Trouble::Unknown`] whenever it is evaluated.
pub(super) struct Expression(Result<IdedExpr, String>);

/// The variables that expressions see.
pub(super) struct Variables {
    context: Context<'static, 'static>,
    /// What has been spent since a variable was last set. The expressions of a policy share a budget.
    cost: Cell<usize>,
}

impl Default for Variables {
    fn default() -> Self {
        Self {
            context: Context::with_env(ENV.clone()),
            cost: Cell::default(),
        }
    }
}

impl Variables {
    pub(super) fn set(&mut self, name: &str, value: Value) {
        self.cost.set(0);
        self.context.add_variable_as_val(name, value.0);
    }

    /// Defines `variables.NAME`. If the expression has no value, its trouble is met where it is read.
    pub(super) fn define(&mut self, name: &str, expression: &Expression) {
        let value = expression.value(self).unwrap_or_else(Value::troubled);
        self.context
            .add_variable_as_val(format!("{COMPOSITE}.{name}"), value.0);
    }
}

impl Expression {
    /// Parsing is slow, so the process remembers each text that it has compiled.
    pub(super) fn of(text: &str) -> Arc<Self> {
        static COMPILED: Mutex<BTreeMap<String, Arc<Expression>>> = Mutex::new(BTreeMap::new());
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = compiled.get(text) {
            return known.clone();
        }
        if compiled.len() >= MOST_REMEMBERED {
            compiled.clear();
        }
        let new = Arc::new(Self(compile(text)));
        compiled.insert(text.to_owned(), new.clone());
        new
    }

    fn value(&self, variables: &Variables) -> Result<Value, Trouble> {
        let expression = self.0.as_ref();
        let expression = expression.map_err(|why| Trouble::Unknown(why.clone()))?;
        let (result, unknown) = operands::metered(&variables.cost, || {
            cel::Value::resolve_val(expression, &variables.context)
        });
        match (result, unknown) {
            (Ok(value), _) => Ok(Value(value.into_owned())),
            // Of two errors CEL reports one, so a failure may hide the unknown that decides.
            (Err(_), Some(why)) => Err(Trouble::Unknown(why)),
            (Err(ExecutionError::NoSuchKey(key)), None) => {
                Err(Trouble::Fails(format!("there is no such key as {key:.60}")))
            }
            (Err(ExecutionError::FunctionError { function, message }), None)
                if function == COMPOSITE =>
            {
                Err(Trouble::Fails(message))
            }
            (Err(ExecutionError::IndexOutOfBounds(_)), None) => {
                Err(Trouble::Fails("an index is out of bounds".into()))
            }
            // The crate's messages quote values, and it lacks some of Kubernetes' overloads.
            (Err(_), None) => Err(Trouble::Unknown(
                "it has an operation that Drainsight cannot carry out".into(),
            )),
        }
    }

    pub(super) fn holds(&self, variables: &Variables) -> Result<bool, Trouble> {
        let value = self.value(variables)?;
        match value.0.downcast_ref::<CelBool>() {
            Some(truth) => Ok(*truth.inner()),
            None => Err(value.why_not("true or false")),
        }
    }

    pub(super) fn text(&self, variables: &Variables) -> Result<String, Trouble> {
        let value = self.value(variables)?;
        match value.0.downcast_ref::<CelString>() {
            Some(text) => Ok(text.inner().to_owned()),
            None => Err(value.why_not("text")),
        }
    }
}

fn compile(text: &str) -> Result<IdedExpr, String> {
    if text.len() > MOST_BYTES {
        return Err(format!("it is longer than {MOST_BYTES} bytes"));
    }
    let parse = || Some(operands::guarded(ENV.parser().parse(text).ok()?, &ENV));
    let parsed = thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        parser.spawn_scoped(scope, parse).ok()?.join().ok()?
    });
    parsed.unwrap_or_else(|| Err("it cannot be parsed".into()))
}
