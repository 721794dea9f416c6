//! Moves of large values, enums, iterators, collections, trait objects, and drops while a panic unwinds.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hint::black_box;
use std::panic;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
enum Expression {
    Number(i64),
    Negate(Box<Expression>),
    Sum(Vec<Expression>),
    Quotient(Box<(Expression, Expression)>),
}

fn evaluate(expression: &Expression) -> Result<i64, String> {
    match expression {
        Expression::Number(number) => Ok(*number),
        Expression::Negate(inner) => Ok(-evaluate(inner)?),
        Expression::Sum(terms) => terms.iter().map(evaluate).sum(),
        Expression::Quotient(pair) => {
            evaluate(&pair.0)?.checked_div(evaluate(&pair.1)?).ok_or_else(|| format!("{:?} is zero", pair.1))
        }
    }
}

#[derive(Clone, Copy)]
struct Matrix([[u32; 6]; 6]);

#[inline(never)]
fn multiply(a: Matrix, b: &Matrix) -> Matrix {
    let entry = |row: usize, column: usize| {
        (0..6).fold(0u32, |sum, k| sum.wrapping_add(a.0[row][k].wrapping_mul(b.0[k][column])))
    };
    Matrix(std::array::from_fn(|row| std::array::from_fn(|column| entry(row, column))))
}

struct Noisy(u32, Rc<RefCell<Vec<u32>>>);

impl Drop for Noisy {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

fn main() {
    let seed = black_box(6u32);
    let terms = Expression::Sum((1..=i64::from(seed)).map(Expression::Number).collect());
    for divisor in [4, 0] {
        let divisor = Expression::Negate(Box::new(Expression::Number(divisor)));
        println!("{:?}", evaluate(&Expression::Quotient(Box::new((terms.clone(), divisor)))));
    }

    let mut matrix = Matrix(std::array::from_fn(|row| std::array::from_fn(|column| (row * 2 + column) as u32 % seed)));
    let mut original = matrix;
    for _ in 0..seed {
        matrix = multiply(matrix, &matrix);
        std::mem::swap(&mut matrix, &mut original);
    }
    println!("{:?} {:?}", matrix.0[2], original.0[5]);

    let mut positions: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, word) in "the größte of the small and the Small of größte".split(' ').enumerate() {
        positions.entry(word.to_uppercase()).or_default().push(index);
    }
    println!("{positions:?}");

    let steps: [Box<dyn Fn(u32) -> Option<u32>>; 2] =
        [Box::new(move |x| x.checked_sub(seed)), Box::new(|x| x.checked_mul(1 << 28))];
    let results: Vec<_> = (0..30).step_by(5).map(|x| steps.iter().try_fold(x, |x, step| step(x))).collect();
    println!("{results:?}");

    let dropped = Rc::new(RefCell::new(Vec::new()));
    let mut progress = 0;
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        let guards: Vec<_> = (0..4).map(|id| Noisy(id, Rc::clone(&dropped))).collect();
        let _last = Noisy(99, Rc::clone(&dropped));
        for index in 0..seed as usize {
            progress += 1;
            progress += guards[index].0;
        }
    }));
    println!("{} {progress} {:?}", outcome.is_err(), dropped.borrow());
}
