//! Tokens to equations, with Python's precedence.

use winnow::Parser as _;

use super::syntax::{Cell, Equation, Expr, State, Term, TermId};
use super::token::{Kind, Token, tokenize};
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::nearest;
use crate::number::{Allowance, Op, literal};

const MAX_DEPTH: usize = 256;

pub fn parse_cell(source: &Place) -> Result<Cell> {
    let mut parser = Parser::new(source)?;
    let mut cell = Cell::default();
    while parser.skip_breaks() != Kind::End {
        parser.statement(&mut cell)?;
        if !matches!(parser.peek().kind, Kind::Break | Kind::End) {
            return Err(parser.expected("an operator or the end of the line"));
        }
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

struct Parser {
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    terms: Vec<(Term, Place)>,
    allowance: Allowance,
}

impl Parser {
    fn new(source: &Place) -> Result<Self> {
        Ok(Self { tokens: tokenize(source)?, next: 0, depth: 0, terms: Vec::new(), allowance: Allowance::default() })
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

    fn statement(&mut self, cell: &mut Cell) -> Result<()> {
        let place = self.take(Kind::Name, "`state` or an equation such as `s = s + 1`")?;
        if self.eat("=") {
            cell.equations.push(Equation { variable: place.text().to_owned(), place, value: self.whole_expression()? });
            return Ok(());
        }
        if place.text() != "state" {
            if self.peek().kind == Kind::Name && nearest(place.text(), ["state"]).is_some() {
                bail!(at place, "unknown keyword `{}`; did you mean `state`?", place.text());
            }
            return Err(self.expected("`=`"));
        }
        loop {
            let name = self.take(Kind::Name, "the name of a state")?;
            let start = if self.eat("=") { Some(self.whole_expression()?) } else { None };
            cell.states.push(State { name, start });
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn whole_expression(&mut self) -> Result<Expr> {
        self.sum()?;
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

    fn sum(&mut self) -> Result<TermId> {
        let (first, mut left) = (self.next, self.product()?);
        while let Some((_, op)) = [("+", Op::Add), ("-", Op::Sub)].into_iter().find(|(mark, _)| self.eat(mark)) {
            let right = self.product()?;
            left = self.push(first, Term::Binary(op, left, right));
        }
        Ok(left)
    }

    fn product(&mut self) -> Result<TermId> {
        let (first, mut left) = (self.next, self.unary()?);
        let marks = [("*", Some(Op::Mul)), ("/", Some(Op::Div)), ("@", None)];
        while let Some((_, op)) = marks.into_iter().find(|(mark, _)| self.eat(mark)) {
            let right = self.unary()?;
            left = self.push(first, op.map_or(Term::MatVec(left, right), |op| Term::Binary(op, left, right)));
        }
        Ok(left)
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
        while self.eat("[") {
            base = self.subscript(first, base)?;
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
            let inner = self.nested(Self::sum)?;
            return self.require(")").map(|()| inner);
        }
        let name = self.take(Kind::Name, "a number, a name or `(`")?;
        if !self.eat("(") {
            return Ok(self.push(first, Term::Name(name.text().to_owned())));
        }
        let mut arguments = vec![self.nested(Self::sum)?];
        while self.eat(",") {
            arguments.push(self.nested(Self::sum)?);
        }
        self.require(")")?;
        Ok(self.push(first, Term::Call(name, arguments)))
    }

    fn subscript(&mut self, first: usize, vector: TermId) -> Result<TermId> {
        let start = self.bound()?;
        let term = match start {
            _ if self.eat(":") => Term::Slice(vector, start, self.bound()?),
            Some(index) => Term::Index(vector, index),
            None => return Err(self.expected("a whole number")),
        };
        self.require("]")?;
        Ok(self.push(first, term))
    }

    fn bound(&mut self) -> Result<Option<i64>> {
        if matches!(self.peek().place.text(), ":" | "]") {
            return Ok(None);
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        let Ok(bound) = self.peek().place.text().parse::<u32>() else {
            return Err(self.expected("a whole number"));
        };
        self.next += 1;
        Ok(Some(sign * i64::from(bound)))
    }
}
