//! Python's pickle format, read as data. An opcode that would call something only records that it was asked to.

use rustc_hash::FxHashMap;

use crate::base::error::{Error, Result, bail};

const MAX_OPCODES: usize = 1 << 23;

/// Objects refer to each other by position, so sharing and cycles copy nothing.
pub type Id = usize;

/// Stands for every value that has no bearing on tensors, such as a huge integer.
const OPAQUE: Id = 0;

pub enum Object<'a> {
    Opaque,
    None,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
    Text(&'a str),
    /// A class or function, by module and name.
    Global(&'a str, &'a str),
    /// A list, tuple or set.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Call(Box<Call>),
    /// A reference to something outside the pickle.
    Persistent(Id),
}

/// What a call would have made, with the items and the state that it was given afterwards.
pub struct Call {
    pub callee: Id,
    pub arguments: Id,
    pub items: Vec<Id>,
    pub state: Id,
}

pub struct Pickle<'a> {
    pub objects: Vec<Object<'a>>,
    pub root: Id,
}

fn damaged(cause: &str) -> Error {
    Error::new(format!("the pickle is {cause}; save or copy the file again"))
}

impl<'a> Pickle<'a> {
    /// Reads one pickle off the front of `bytes`.
    pub fn read(bytes: &mut &'a [u8]) -> Result<Self> {
        let pickle = Self { objects: vec![Object::Opaque], root: OPAQUE };
        let mut reader =
            Reader { rest: bytes, pickle, stack: Vec::new(), marks: Vec::new(), memo: FxHashMap::default() };
        for _ in 0..MAX_OPCODES {
            match reader.take(1)?[0] {
                b'.' => {
                    *bytes = reader.rest;
                    return Ok(Self { root: reader.pop()?, ..reader.pickle });
                }
                opcode => reader.step(opcode)?,
            }
        }
        bail!("the pickle has more than the limit of 2^23 opcodes; save `model.state_dict()` alone")
    }

    pub fn text(&self, id: Id) -> Option<&'a str> {
        if let Object::Text(text) = self.objects[id] { Some(text) } else { None }
    }

    pub fn count(&self, id: Id) -> Option<usize> {
        if let Object::Integer(integer) = self.objects[id] { integer.try_into().ok() } else { None }
    }

    pub fn list(&self, id: Id) -> Option<&[Id]> {
        if let Object::List(items) = &self.objects[id] { Some(items) } else { None }
    }

    /// The callee and the arguments of a call.
    pub fn call(&self, id: Id) -> Option<(Id, &[Id])> {
        let Object::Call(call) = &self.objects[id] else { return None };
        Some((call.callee, self.list(call.arguments).unwrap_or_default()))
    }

    /// What the result of a call was given as its state.
    pub fn state(&self, id: Id) -> Option<Id> {
        if let Object::Call(call) = &self.objects[id] { Some(call.state) } else { None }
    }

    /// The name of a class or function, if it is in `package`.
    pub fn global(&self, id: Id, package: &str) -> Option<&'a str> {
        let Object::Global(module, name) = self.objects[id] else { return None };
        module.strip_prefix(package).filter(|rest| rest.is_empty() || rest.starts_with('.')).map(|_| name)
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    pickle: Pickle<'a>,
    stack: Vec<Id>,
    /// The height of the stack at each open mark.
    marks: Vec<usize>,
    memo: FxHashMap<u64, Id>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        len.try_into().ok().and_then(|len: usize| self.rest.split_off(..len)).ok_or_else(|| damaged("cut short"))
    }

    fn unsigned(&mut self, len: u64) -> Result<u64> {
        Ok(self.take(len)?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// Bytes that follow their count, which is itself `len` bytes long.
    fn counted(&mut self, len: u64) -> Result<&'a [u8]> {
        self.unsigned(len).and_then(|len| self.take(len))
    }

    fn line(&mut self) -> Result<&'a str> {
        let end = self.rest.iter().position(|&byte| byte == b'\n').unwrap_or(self.rest.len());
        Ok(str::from_utf8(&self.take(end as u64 + 1)?[..end]).unwrap_or_default())
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().ok_or_else(|| damaged("damaged: an opcode has no operand"))
    }

    fn pop(&mut self) -> Result<Id> {
        self.top().inspect(|_| _ = self.stack.pop())
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>> {
        let height = self.stack.len().checked_sub(count).ok_or_else(|| damaged("damaged: an opcode has no operand"))?;
        Ok(self.stack.split_off(height))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Id>> {
        let height = self.marks.pop().filter(|&height| height <= self.stack.len());
        Ok(self.stack.split_off(height.ok_or_else(|| damaged("damaged: a mark is missing"))?))
    }

    /// Carries out an opcode that makes no object, or hands it on.
    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            // PROTO, FRAME, READONLY_BUFFER
            0x80 => _ = self.take(1)?,
            0x95 => _ = self.take(8)?,
            0x98 => {}
            // MARK, POP, POP_MARK, DUP
            b'(' => self.marks.push(self.stack.len()),
            b'0' if self.marks.last() == Some(&self.stack.len()) => _ = self.marks.pop(),
            b'0' => _ = self.pop()?,
            b'1' => _ = self.pop_to_mark()?,
            b'2' => self.stack.push(self.top()?),
            // The forms of PUT and GET, and MEMOIZE
            b'p' | b'q' | b'r' | 0x94 | b'g' | b'h' | b'j' => {
                let key = match opcode {
                    b'p' | b'g' => self.line()?.parse().map_err(|_| damaged("damaged: a memo has no number"))?,
                    b'q' | b'h' => self.unsigned(1)?,
                    b'r' | b'j' => self.unsigned(4)?,
                    _ => self.memo.len() as u64,
                };
                if b"ghj".contains(&opcode) {
                    self.stack.push(*self.memo.get(&key).ok_or_else(|| damaged("damaged: a memo is missing"))?);
                } else {
                    self.memo.insert(key, self.top()?);
                }
            }
            // APPEND, SETITEM, APPENDS, SETITEMS, ADDITEMS
            b'a' | b's' | b'e' | b'u' | 0x90 => {
                let new = match opcode {
                    b'a' => self.pop_many(1)?,
                    b's' => self.pop_many(2)?,
                    _ => self.pop_to_mark()?,
                };
                let target = self.top()?;
                match (&mut self.pickle.objects[target], b"su".contains(&opcode)) {
                    (Object::List(items), false) | (Object::Dict(items), true) => items.extend(new),
                    (Object::Call(call), true) => call.items.extend(new),
                    // The items of a subclass of `list` have no keys.
                    (Object::Call(call), false) => call.items.extend(new.into_iter().flat_map(|item| [OPAQUE, item])),
                    _ => {}
                }
            }
            // BUILD
            b'b' => {
                let (state, target) = (self.pop()?, self.top()?);
                if let Object::Call(call) = &mut self.pickle.objects[target] {
                    call.state = state;
                }
            }
            _ => match self.object(opcode)? {
                Object::Opaque => self.stack.push(OPAQUE),
                object => {
                    self.stack.push(self.pickle.objects.len());
                    self.pickle.objects.push(object);
                }
            },
        }
        Ok(())
    }

    fn object(&mut self, opcode: u8) -> Result<Object<'a>> {
        let text = |bytes| str::from_utf8(bytes).map_or(Object::Bytes(bytes), Object::Text);
        let call =
            |callee, arguments| Object::Call(Box::new(Call { callee, arguments, items: Vec::new(), state: OPAQUE }));
        Ok(match opcode {
            // The forms of INT and LONG
            b'K' => Object::Integer(self.unsigned(1)? as i64),
            b'M' => Object::Integer(self.unsigned(2)? as i64),
            b'J' => Object::Integer((self.unsigned(4)? as i32).into()),
            b'I' | b'L' => self.line()?.trim_end_matches('L').parse().map_or(Object::Opaque, Object::Integer),
            0x8a | 0x8b => match self.counted(if opcode == 0x8a { 1 } else { 4 })? {
                bytes if bytes.len() > 8 => Object::Opaque,
                bytes => {
                    let sign = bytes.last().map_or(0, |&byte| i64::from(byte as i8 >> 7));
                    Object::Integer(bytes.iter().rfold(sign, |number, byte| number << 8 | i64::from(*byte)))
                }
            },
            // The forms of STRING and UNICODE
            b'U' | 0x8c => text(self.counted(1)?),
            b'T' | b'X' => text(self.counted(4)?),
            0x8d => text(self.counted(8)?),
            b'V' => Object::Text(self.line()?),
            b'S' => Object::Text(self.line()?.trim_matches(['\'', '"'])),
            // The forms of LIST, TUPLE, SET and DICT
            b']' | b')' | 0x8f => Object::List(Vec::new()),
            b'l' | b't' | 0x91 => Object::List(self.pop_to_mark()?),
            0x85..=0x87 => Object::List(self.pop_many(usize::from(opcode - 0x84))?),
            b'}' => Object::Dict(Vec::new()),
            b'd' => Object::Dict(self.pop_to_mark()?),
            // GLOBAL, STACK_GLOBAL
            b'c' => Object::Global(self.line()?, self.line()?),
            0x93 => {
                let [name, module] = [self.pop()?, self.pop()?].map(|id| self.pickle.text(id).unwrap_or_default());
                Object::Global(module, name)
            }
            // REDUCE, NEWOBJ, NEWOBJ_EX
            b'R' | 0x81 | 0x92 => {
                let operands = self.pop_many(if opcode == 0x92 { 3 } else { 2 })?;
                call(operands[0], operands[1])
            }
            // INST, OBJ
            b'i' => self.line().and(self.line()).and(self.pop_to_mark()).map(|_| call(OPAQUE, OPAQUE))?,
            b'o' => self.pop_to_mark().map(|_| call(OPAQUE, OPAQUE))?,
            // BINPERSID
            b'Q' => Object::Persistent(self.pop()?),
            // NONE, NEWTRUE, NEWFALSE
            b'N' => Object::None,
            0x88 | 0x89 => Object::Boolean(opcode == 0x88),
            // FLOAT, BINFLOAT
            b'F' => self.line()?.parse().map_or(Object::Opaque, Object::Float),
            b'G' => Object::Float(f64::from_bits(self.unsigned(8)?.swap_bytes())),
            // The forms of BYTES
            b'C' => Object::Bytes(self.counted(1)?),
            b'B' => Object::Bytes(self.counted(4)?),
            0x8e | 0x96 => Object::Bytes(self.counted(8)?),
            // NEXT_BUFFER, PERSID, and the forms of EXT
            0x97 => Object::Opaque,
            b'P' => self.line().map(|_| Object::Opaque)?,
            0x82..=0x84 => self.take(1 << (opcode - 0x82)).map(|_| Object::Opaque)?,
            _ => return Err(damaged(&format!("damaged: {opcode:#04x} is no opcode"))),
        })
    }
}
