//! Tokens to equations, with Python's precedence.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use winnow::Parser as _;

use super::shape::MAX_AXES;
use super::syntax::{Call, Cell, Equation, Expr, State, Subscript, Term, TermId};
use super::token::{Kind, Token, tokenize};
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::nearest;
use crate::number::{Allowance, Op, Value, literal};

const MAX_DEPTH: usize = 256;
/// The most tokens that loops may have read again.
const MAX_UNROLLED: usize = 1 << 22;

pub fn parse_cell(source: &Place) -> Result<Cell> {
    let mut parser = Parser::new(source)?;
    let mut cell = Cell::default();
    while parser.skip_breaks() != Kind::End {
        parser.line(&mut cell)?;
    }
    Ok(cell)
}

pub fn parse_expression(source: &Place) -> Result<Expr> {
    let mut parser = Parser::new(source)?;
    parser.skip_breaks();
    let expr = parser.whole_expression()?;
    if parser.skip_breaks() != Kind::End {
        return Err(parser.expected("an operator or the end of the expression"));
    }
    Ok(expr)
}

#[derive(Default)]
struct Parser {
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    terms: Vec<(Term, Place)>,
    allowance: Allowance,
    /// The name and the present value of the counter of each loop that is open.
    counters: Vec<(String, i64)>,
    unrolled: usize,
    /// How often each variable has been assigned.
    assignments: FxHashMap<String, usize>,
    /// For each variable, that count at the end of each turn of the latest loop which assigns it.
    turns: FxHashMap<String, Vec<usize>>,
}

impl Parser {
    fn new(source: &Place) -> Result<Self> {
        Ok(Self { tokens: tokenize(source)?, ..Self::default() })
    }

    fn ahead(&self, count: usize) -> &Token {
        &self.tokens[(self.next + count).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    fn eat(&mut self, mark: &str) -> bool {
        let found = self.peek().place.text() == mark;
        self.next += usize::from(found);
        found
    }

    fn take(&mut self, kind: Kind, wanted: &str) -> Result<Place> {
        if self.peek().kind != kind {
            return Err(self.expected(wanted));
        }
        self.next += 1;
        Ok(self.tokens[self.next - 1].place.clone())
    }

    fn require(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn skip_breaks(&mut self) -> Kind {
        while self.peek().kind == Kind::Break {
            self.next += 1;
        }
        self.peek().kind
    }

    fn expected(&self, wanted: &str) -> Error {
        let Token { kind, place } = self.peek();
        let found = match (kind, place.text()) {
            (Kind::End, _) | (_, "\n") => "the end of the line".to_owned(),
            (_, text) => format!("`{text}`"),
        };
        Error::new(format!("expected {wanted}, found {found}")).at(place)
    }

    fn line(&mut self, cell: &mut Cell) -> Result<()> {
        self.statement(cell)?;
        if !matches!(self.peek().kind, Kind::Break | Kind::End) {
            return Err(self.expected("an operator or the end of the line"));
        }
        Ok(())
    }

    /// The rest of `for t in range(8)`, and its lines up to `end`, which are read once for each turn.
    fn unroll(&mut self, place: &Place, cell: &mut Cell) -> Result<()> {
        let counter = self.take(Kind::Name, "the name of a counter")?.text().to_owned();
        self.require("in")?;
        self.require("range")?;
        let (first, end, step) = match *self.whole_numbers()? {
            [end] => (0, end, 1),
            [first, end] => (first, end, 1),
            [first, end, step] => (first, end, step),
            _ => (0, 0, 1),
        };
        if (end - first).signum() * step.signum() != 1 || self.counters.len() == MAX_AXES {
            bail!(at place, "a loop has at least one turn, as in `for t in range(8)`, and is within at most five others");
        }
        self.eat(":");
        let (body, mut turns) = (self.next, FxHashMap::<String, Vec<usize>>::default());
        for turn in 0..(end - first).unsigned_abs().div_ceil(step.unsigned_abs()) {
            self.next = body;
            self.counters.push((counter.clone(), first + turn as i64 * step));
            let earlier = cell.equations.len();
            while self.skip_breaks() != Kind::End
                && (self.ahead(1).place.text() == "=" || self.peek().place.text() != "end")
            {
                self.line(cell)?;
            }
            self.require("end")?;
            self.counters.pop();
            for name in cell.equations[earlier..].iter().map(|equation| &equation.variable).unique() {
                turns.entry(name.clone()).or_default().push(self.assignments[name]);
            }
            self.unrolled += self.next - body;
            if self.unrolled > MAX_UNROLLED {
                bail!(at place, "written out, the loops are past the limit of 2^22 tokens");
            }
        }
        self.turns.extend(turns);
        Ok(())
    }

    /// The value of the next token, if it is the counter of a loop.
    fn counter(&self) -> Option<i64> {
        self.counters.iter().rfind(|counter| counter.0 == self.peek().place.text()).map(|counter| counter.1)
    }

    /// The rest of `stack(h)`.
    fn stack(&mut self) -> Result<Term> {
        let first = self.next;
        let place = self.take(Kind::Name, "a variable of a loop")?;
        let name = place.text();
        let Some(turns) = self.turns.get(name).cloned() else {
            bail!(at place, "no loop has assigned `{name}`; to stack values, list them as in `[a, b]`");
        };
        let now = self.assignments[name];
        let items =
            turns.into_iter().map(|then| self.push(first, Term::Earlier(name.to_owned(), now - then))).collect();
        self.require(")").map(|()| Term::List(items))
    }

    /// `2` or `(1, 2)`.
    fn whole_numbers(&mut self) -> Result<Vec<i64>> {
        let (is_list, mut numbers) = (self.eat("("), Vec::new());
        while numbers.is_empty() || (is_list && self.eat(",") && self.peek().place.text() != ")") {
            numbers.push(self.bound()?.ok_or_else(|| self.expected("a whole number"))?);
        }
        if is_list {
            self.require(")")?;
        }
        Ok(numbers)
    }

    fn statement(&mut self, cell: &mut Cell) -> Result<()> {
        let place = self.take(Kind::Name, "`state` or an equation such as `s = s + 1`")?;
        if self.eat("=") {
            let (variable, value) = (place.text().to_owned(), self.whole_expression()?);
            *self.assignments.entry(variable.clone()).or_default() += 1;
            cell.equations.push(Equation { variable, place, value });
            return Ok(());
        }
        if place.text() == "for" {
            return self.unroll(&place, cell);
        }
        if place.text() != "state" {
            if self.peek().kind == Kind::Name && nearest(place.text(), ["state"]).is_some() {
                bail!(at place, "unknown keyword `{}`; did you mean `state`?", place.text());
            }
            return Err(self.expected("`=`"));
        }
        loop {
            let name = self.take(Kind::Name, "the name of a state")?;
            let dims = if self.eat("[") { self.dims()? } else { Vec::new() };
            let start = if self.eat("=") { Some(self.whole_expression()?) } else { None };
            cell.states.push(State { name, dims, start });
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    /// The rest of `[8]` or `[64, 128]`.
    fn dims(&mut self) -> Result<Vec<usize>> {
        let mut dims = Vec::new();
        while dims.is_empty() || (dims.len() < MAX_AXES && self.eat(",")) {
            let place = self.take(Kind::Number, "a length, such as `8`")?;
            if !place.text().bytes().all(|byte| byte.is_ascii_digit()) || place.text().bytes().all(|byte| byte == b'0')
            {
                bail!(at place, "a length is a whole number from 1");
            }
            // One too long to read is past every limit anyway.
            dims.push(place.text().parse().unwrap_or(usize::MAX));
        }
        if self.peek().place.text() == "," {
            bail!(at self.peek().place, "a state has at most six axes");
        }
        self.require("]").map(|()| dims)
    }

    /// Takes the next token if it is one of these operators.
    fn operator(&mut self, marks: &[&str]) -> Option<Op> {
        let op = Op::infix(marks.iter().find(|mark| **mark == self.peek().place.text())?)?;
        self.next += 1;
        Some(op)
    }

    fn whole_expression(&mut self) -> Result<Expr> {
        self.comparison()?;
        Ok(Expr(std::mem::take(&mut self.terms)))
    }

    /// Adds a term that runs from token `first` to the last one read.
    fn push(&mut self, first: usize, term: Term) -> TermId {
        self.terms.push((term, self.tokens[first].place.to(&self.tokens[self.next - 1].place)));
        self.terms.len() - 1
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<TermId>) -> Result<TermId> {
        if self.depth == MAX_DEPTH {
            bail!(at self.peek().place, "the expression is nested past the limit of {MAX_DEPTH} levels; split it into equations");
        }
        self.depth += 1;
        let term = parse(self);
        self.depth -= 1;
        term
    }

    fn comparison(&mut self) -> Result<TermId> {
        const MARKS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];
        let first = self.next;
        let left = self.sum()?;
        let Some(op) = self.operator(&MARKS) else { return Ok(left) };
        let right = self.sum()?;
        if MARKS.contains(&self.peek().place.text()) {
            bail!(at self.peek().place, "comparisons do not chain; write `(a < b) * (b < c)`");
        }
        Ok(self.push(first, Term::Binary(op, left, right)))
    }

    fn sum(&mut self) -> Result<TermId> {
        let first = self.next;
        let mut left = self.product()?;
        while let Some(op) = self.operator(&["+", "-"]) {
            let right = self.product()?;
            left = self.push(first, Term::Binary(op, left, right));
        }
        Ok(left)
    }

    fn product(&mut self) -> Result<TermId> {
        let first = self.next;
        let mut left = self.unary()?;
        loop {
            let term = if self.eat("@") {
                Term::Product(left, self.unary()?)
            } else if let Some(op) = self.operator(&["*", "/", "%"]) {
                Term::Binary(op, left, self.unary()?)
            } else {
                return Ok(left);
            };
            left = self.push(first, term);
        }
    }

    fn unary(&mut self) -> Result<TermId> {
        let first = self.next;
        if self.eat("+") {
            return self.nested(Self::unary);
        }
        if self.eat("-") {
            // As in Python, -2**2 is -(2**2).
            if self.peek().kind == Kind::Number && self.ahead(1).place.text() != "**" {
                return self.number(first, "-");
            }
            let operand = self.nested(Self::unary)?;
            return Ok(self.push(first, Term::Neg(operand)));
        }
        let mut base = self.atom()?;
        loop {
            let term = if self.eat("[") {
                self.subscripts(base)?
            } else if self.eat(".") {
                self.require("T").map(|()| Term::Transpose(base))?
            } else {
                break;
            };
            base = self.push(first, term);
        }
        if self.eat("**") {
            let exponent = self.nested(Self::unary)?;
            return Ok(self.push(first, Term::Power(base, exponent)));
        }
        Ok(base)
    }

    fn number(&mut self, first: usize, sign: &str) -> Result<TermId> {
        let place = self.take(Kind::Number, "a number")?;
        let value = literal::parse(&format!("{sign}{}", place.text())).map_err(|error| error.at(&place))?;
        self.allowance.spend(&value).map_err(|error| error.at(&place))?;
        let exact = literal::literal.parse(place.text()).is_ok_and(|literal| literal.is_plain_integer());
        Ok(self.push(first, Term::Number { value, exact }))
    }

    fn atom(&mut self) -> Result<TermId> {
        let first = self.next;
        if self.peek().kind == Kind::Number {
            return self.number(first, "");
        }
        if self.eat("(") {
            let inner = self.nested(Self::comparison)?;
            return self.require(")").map(|()| inner);
        }
        if self.eat("[") {
            let mut items = vec![self.nested(Self::comparison)?];
            while self.eat(",") && self.peek().place.text() != "]" {
                items.push(self.nested(Self::comparison)?);
            }
            self.require("]")?;
            return Ok(self.push(first, Term::List(items)));
        }
        let counter = self.counter();
        let name = self.take(Kind::Name, "a number, a name or `(`")?;
        let term = match (self.eat("("), counter) {
            (true, _) if name.text() == "stack" => self.stack()?,
            (true, _) if name.text() == "scale" => self.scale()?,
            (true, _) => Term::Call(self.call(name)?),
            (false, Some(turn)) => Term::Number { value: Value::Double(turn as f64), exact: true },
            (false, None) => Term::Name(name.text().to_owned()),
        };
        Ok(self.push(first, term))
    }

    /// What follows `scale(`. The variable is only named, so it need not have a value yet.
    fn scale(&mut self) -> Result<Term> {
        let variable = self.take(Kind::Name, "the name of a variable")?;
        self.require(",")?;
        let otherwise = self.nested(Self::comparison)?;
        self.require(")").map(|()| Term::Scale(variable.text().to_owned(), otherwise))
    }

    /// The arguments of a call, up to its closing bracket.
    fn call(&mut self, name: Place) -> Result<Call> {
        let mut call = Call { name, arguments: vec![self.nested(Self::comparison)?], keywords: Vec::new() };
        while self.eat(",") {
            if self.ahead(1).place.text() == "=" || !call.keywords.is_empty() {
                let keyword = self.take(Kind::Name, "a keyword such as `axis`")?;
                self.require("=")?;
                call.keywords.push((keyword.text().to_owned(), self.whole_numbers()?));
            } else {
                call.arguments.push(self.nested(Self::comparison)?);
            }
        }
        self.require(")").map(|()| call)
    }

    /// What follows `whole[`.
    fn subscripts(&mut self, whole: TermId) -> Result<Term> {
        let sign = usize::from(self.peek().place.text() == "-");
        let is_constant = (self.ahead(sign).kind == Kind::Number || self.counter().is_some())
            && matches!(self.ahead(sign + 1).place.text(), "]" | ":" | ",");
        if !is_constant && !matches!(self.peek().place.text(), ":" | "]" | "None") {
            let index = self.nested(Self::comparison)?;
            if matches!(self.peek().place.text(), ":" | ",") {
                bail!(at self.terms[index].1, "a computed index stands alone, as in `T[k]`; here, write a whole number");
            }
            return self.require("]").map(|()| Term::Lookup(whole, index));
        }
        let mut subscripts = vec![self.subscript()?];
        while self.eat(",") {
            subscripts.push(self.subscript()?);
        }
        self.require("]").map(|()| Term::Index(whole, subscripts))
    }

    fn subscript(&mut self) -> Result<Subscript> {
        if self.eat("None") {
            return Ok(Subscript::NewAxis);
        }
        match self.bound()? {
            start if self.eat(":") => {
                let end = self.bound()?;
                let step = if self.eat(":") { self.bound()? } else { None };
                Ok(Subscript::Range(start, end, step.unwrap_or(1)))
            }
            Some(index) => Ok(Subscript::At(index)),
            None => Err(self.expected("a whole number")),
        }
    }

    fn bound(&mut self) -> Result<Option<i64>> {
        if matches!(self.peek().place.text(), ":" | "]" | ",") {
            return Ok(None);
        }
        if let Some(turn) = self.counter() {
            self.next += 1;
            return Ok(Some(turn));
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        let Ok(bound) = self.peek().place.text().parse::<u32>() else {
            return Err(self.expected("a whole number"));
        };
        self.next += 1;
        Ok(Some(sign * i64::from(bound)))
    }
}
