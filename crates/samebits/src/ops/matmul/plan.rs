//! Checking the arguments of a product, and sorting their axes.
//!
//! `a`, `b` and the result share the axes `[batch…, m, k, n]`, each having a size of 1 along some.
//! Any of the three is a product of the other two, so the gradients are planned as the result is.

use smallvec::SmallVec;

use crate::error::{bail, ensure};
use crate::ops::expect_float;
use crate::tensor::{Geometry, PerAxis};
use crate::{Context, DType, Result, Shape, View, ViewMut};

/// A product with so few columns is transposed, if it has more rows.
const FEW: usize = 8;

pub(super) enum Wanted<'a> {
    /// With its bias.
    Product(Option<View<'a>>),
    /// A gradient, from the upstream one.
    ForA(View<'a>),
    ForB(View<'a>),
}

pub(super) struct Factors<'a> {
    a: View<'a>,
    b: View<'a>,
    /// The shape of the product.
    shape: Shape,
}

pub(super) fn check_bias(cx: &Context, bias: &View, shape: &Shape) -> Result<()> {
    expect_float(cx, "bias", bias)?;
    let (found, fits) = (bias.shape(), bias.broadcast_to(shape).is_ok());
    ensure!(fits, Value, "bias has shape {found}; expected one that broadcasts to {shape}");
    Ok(())
}

impl<'a> Factors<'a> {
    pub fn new(cx: &Context, a: View<'a>, b: View<'a>) -> Result<Self> {
        for (name, factor) in [("a", &a), ("b", &b)] {
            expect_float(cx, name, factor)?;
            ensure!(factor.shape().rank() > 0, Value, "{name} has no axes; expected at least one");
        }
        // NumPy would widen `a`. Narrowing `b` instead would surprise.
        let is_held = a.dtype() == DType::F64 || b.dtype() != DType::F64;
        ensure!(
            is_held,
            DType,
            "b is f64, but a is {}; expected b to be f32 or narrower",
            a.dtype()
        );
        let (left, right) = (a.shape(), b.shape());
        let ((a_batch, a_own), (b_batch, b_own)) = (
            left.split_at(left.rank().saturating_sub(2)),
            right.split_at(right.rank().saturating_sub(2)),
        );
        let ((m, columns), (rows, n)) = (a_own.split_at(a_own.len() - 1), b_own.split_at(1));
        ensure!(
            columns == rows,
            Value,
            "a of shape {left} has {} columns, but b of shape {right} has {} rows; expected as many",
            columns[0],
            rows[0]
        );
        let Ok(batch) = Shape::new(a_batch)?.broadcast(&Shape::new(b_batch)?) else {
            bail!(
                Value,
                "a has shape {left} and b {right}; expected all but their last two axes to broadcast"
            );
        };
        let shape = Shape::new(&batch.iter().chain(m).chain(n).copied().collect::<PerAxis<_>>())?;
        Ok(Self { a, b, shape })
    }

    /// The dtype and the shape of what is wanted.
    pub fn check(&self, cx: &Context, wanted: &Wanted) -> Result<(DType, Shape)> {
        let (upstream, like) = match wanted {
            Wanted::Product(bias) => {
                bias.iter().try_for_each(|bias| check_bias(cx, bias, &self.shape))?;
                return Ok((self.a.dtype(), self.shape.clone()));
            }
            Wanted::ForA(upstream) => (upstream, &self.a),
            Wanted::ForB(upstream) => (upstream, &self.b),
        };
        expect_float(cx, "upstream", upstream)?;
        let (found, shape) = (upstream.shape(), &self.shape);
        ensure!(
            found == shape,
            Value,
            "upstream has shape {found}; expected the result's, {shape}"
        );
        Ok((like.dtype(), like.shape().clone()))
    }

    /// The plan for what has been [checked](Self::check), into an output of this geometry.
    pub fn plan(&self, wanted: &Wanted<'a>, out: &Geometry) -> Plan<'a> {
        let (a, b) = (&self.a, &self.b);
        // Which of `n`, `k` and `m` each has.
        let (has_m, has_n) = (a.shape().rank() > 1, b.shape().rank() > 1);
        let (as_a, as_b, as_result) =
            ([false, true, has_m], [has_n, true, false], [has_n, false, has_m]);
        let (mut left, mut right, bias, roles) = match wanted {
            Wanted::Product(bias) => (a, b, bias.as_ref(), [as_a, as_b, as_result, as_result]),
            Wanted::ForA(upstream) => (upstream, b, None, [as_result, as_b, as_a, as_a]),
            Wanted::ForB(upstream) => (a, upstream, None, [as_a, as_result, as_b, as_b]),
        };
        let geometries =
            [&left.geometry, &right.geometry, bias.map_or(out, |bias| &bias.geometry), out];
        let mut steps =
            geometries.map(|of| of.shape.iter().copied().zip(of.strides.iter().copied()).rev());

        let mut groups: [Axes; 4] = Default::default();
        for back in 0..3 + self.shape.rank() {
            let own: [_; 4] = std::array::from_fn(|operand| {
                let has = roles[operand].get(back).is_none_or(|&has| has);
                has.then(|| steps[operand].next()).flatten().filter(|&(size, _)| size != 1)
            });
            let (group, size) = match own {
                [Some((size, _)), _, _, None] => (Group::Terms, size),
                [Some((size, _)), None, ..] => (Group::Rows, size),
                [None, Some((size, _)), ..] => (Group::Columns, size),
                [Some((size, _)), Some(_), ..] => (Group::Batch, size),
                [None, None, ..] => continue,
            };
            let strides = own.map(|step| step.map_or(0, |(_, stride)| stride));
            groups[group as usize].insert(0, Axis { size, strides });
        }
        let size =
            |group: Group| groups[group as usize].iter().map(|axis| axis.size).product::<usize>();
        if size(Group::Columns) <= FEW && size(Group::Columns) < size(Group::Rows) {
            (left, right) = (right, left);
            groups.swap(Group::Rows as usize, Group::Columns as usize);
            groups.iter_mut().flatten().for_each(|axis| axis.strides.swap(0, 1));
        }
        let inputs = [Some(left.clone()), Some(right.clone()), bias.cloned()];
        Plan { compute: a.dtype().compute(), inputs, groups }
    }
}

/// A kind of axis, each of which counts as one.
#[derive(Clone, Copy)]
pub(super) enum Group {
    Batch,
    Rows,
    Columns,
    Terms,
}

/// A size, and the strides of the left and right factors, the bias and the output.
#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    strides: [isize; 4],
}

type Axes = SmallVec<[Axis; 2]>;

/// `out[batch, row, column] = Σ left[batch, row, term] · right[batch, column, term] + bias`.
pub(super) struct Plan<'a> {
    pub compute: DType,
    inputs: [Option<View<'a>>; 3],
    groups: [Axes; 4],
}

impl<'a> Plan<'a> {
    const AS_OUTPUT: [Group; 3] = [Group::Batch, Group::Rows, Group::Columns];

    /// How many axes a group has.
    pub fn rank(&self, group: Group) -> usize {
        self.groups[group as usize].len()
    }

    /// The sizes of the batch, the rows, the columns and the terms.
    pub fn sizes(&self) -> [usize; 4] {
        self.groups.each_ref().map(|axes| axes.iter().map(|axis| axis.size).product())
    }

    fn geometry(&self, operand: usize, given: &Geometry, groups: [Group; 3]) -> Result<Geometry> {
        let axes = || groups.iter().flat_map(|&group| &self.groups[group as usize]);
        let shape = Shape::new(&axes().map(|axis| axis.size).collect::<PerAxis<_>>())?;
        Ok(Geometry {
            shape,
            strides: axes().map(|axis| axis.strides[operand]).collect(),
            ..*given
        })
    }

    fn input(&self, operand: usize, groups: [Group; 3]) -> Result<Option<View<'a>>> {
        let arranged = |view: &View<'a>| {
            Ok(View { data: view.data, geometry: self.geometry(operand, &view.geometry, groups)? })
        };
        self.inputs[operand].as_ref().map(arranged).transpose()
    }

    /// The factors, each with the axes of the batch, its own, and those of the terms.
    pub fn factors(&self) -> Result<[View<'a>; 2]> {
        let factor = |operand, own| self.input(operand, [Group::Batch, own, Group::Terms]);
        Ok([factor(0, Group::Rows)?, factor(1, Group::Columns)?]
            .map(|factor| factor.expect("both are given")))
    }

    /// The right factor, with the terms before the columns.
    pub fn right_by_terms(&self) -> Result<View<'a>> {
        Ok(self.input(1, [Group::Batch, Group::Terms, Group::Columns])?.expect("it is given"))
    }

    /// The bias, with the axes of the output.
    pub fn bias(&self) -> Result<Option<View<'a>>> {
        self.input(2, Self::AS_OUTPUT)
    }

    /// The output, with the axes of the batch, the rows and the columns.
    pub fn arrange<'o>(&self, out: ViewMut<'o>) -> Result<ViewMut<'o>> {
        Ok(ViewMut { geometry: self.geometry(3, &out.geometry, Self::AS_OUTPUT)?, data: out.data })
    }
}
