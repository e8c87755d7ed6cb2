//! oneMKL's inspector-executor sparse API, loaded at run time, with 32-bit indices.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

use libloading::Library;

use crate::matrices::{Real, Structure};

const NON_TRANSPOSE: i32 = 10;
const ROW_MAJOR: i32 = 101;
/// A general matrix, stored in full, with no implied diagonal.
const GENERAL: Description = Description([20, 42, 50]);
/// The hint that makes the inspector's work most worthwhile.
const EXPECTED_CALLS: i32 = 1000;

#[repr(C)]
struct Description([i32; 3]);

type Handle = *mut c_void;

pub struct Mkl(Library);

/// Calls a function that returns a status, with the C types of the arguments as written.
macro_rules! call {
    ($mkl:expr, $name:expr, $($argument:expr => $type:ty),*) => {{
        let name: &str = $name;
        let function = $mkl.0.get::<unsafe extern "C" fn($($type),*) -> i32>(name).unwrap();
        assert_eq!(function($($argument),*), 0, "{name} failed");
    }};
}

impl Mkl {
    pub fn load() -> Self {
        let path = std::env::var_os("MGPU_BENCH_MKL")
            .expect("MGPU_BENCH_MKL must name libmkl_rt; ./dev bench installs it and sets that");
        // SAFETY: oneMKL's initialisers ask nothing of the caller.
        Self(unsafe { Library::new(path) }.expect("cannot load oneMKL"))
    }

    pub fn describe(&self) -> String {
        let mut text = [0u8; 200];
        // SAFETY: the signatures are those of mkl_service.h, and the length is the buffer's.
        let threads = unsafe {
            type Version = unsafe extern "C" fn(*mut c_char, i32);
            let version = self.0.get::<Version>("MKL_Get_Version_String").unwrap();
            version(text.as_mut_ptr().cast(), text.len() as i32 - 1);
            let threads = self.0.get::<extern "C" fn() -> i32>("MKL_Get_Max_Threads");
            threads.unwrap()()
        };
        let text = CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy();
        format!("{}, {threads} threads", text.trim())
    }
}

/// A square matrix that borrows its arrays.
pub struct Matrix<'a, T> {
    mkl: &'a Mkl,
    handle: Handle,
    rows: usize,
    arrays: PhantomData<&'a [T]>,
}

impl<'a, T: Real> Matrix<'a, T> {
    pub fn new(mkl: &'a Mkl, structure: &'a Structure, values: &'a [T]) -> Self {
        assert_eq!(values.len(), structure.entries());
        let (rows, mut handle) = (structure.rows(), null_mut());
        // SAFETY: the arrays outlive the handle, and nothing here makes oneMKL write to them.
        unsafe {
            call!(mkl, &format!("mkl_sparse_{}_create_csr", T::LETTER),
                &mut handle => *mut Handle, 0 => i32, rows as i32 => i32, rows as i32 => i32,
                structure.positions.as_ptr() => *const i32,
                structure.positions[1..].as_ptr() => *const i32,
                structure.coordinates.as_ptr() => *const i32, values.as_ptr() => *const T);
        }
        Self { mkl, handle, rows, arrays: PhantomData }
    }

    /// Runs the inspector for products with `columns` columns. It may repack the matrix.
    pub fn optimize(&self, columns: usize) {
        // SAFETY: the handle is live.
        unsafe {
            if columns == 1 {
                call!(self.mkl, "mkl_sparse_set_mv_hint", self.handle => Handle,
                    NON_TRANSPOSE => i32, GENERAL => Description, EXPECTED_CALLS => i32);
            } else {
                call!(self.mkl, "mkl_sparse_set_mm_hint", self.handle => Handle,
                    NON_TRANSPOSE => i32, GENERAL => Description, ROW_MAJOR => i32,
                    columns as i32 => i32, EXPECTED_CALLS => i32);
            }
            call!(self.mkl, "mkl_sparse_optimize", self.handle => Handle);
        }
    }

    /// `c += self b`, for row-major `b` and `c`.
    pub fn multiply(&self, b: &[T], c: &mut [T]) {
        assert!(b.len() == c.len() && b.len().is_multiple_of(self.rows));
        let (one, n) = (T::from(1), (b.len() / self.rows) as i32);
        // SAFETY: the handle is live, and both slices hold `rows` rows of `n`.
        unsafe {
            if n == 1 {
                call!(self.mkl, &format!("mkl_sparse_{}_mv", T::LETTER), NON_TRANSPOSE => i32,
                    one => T, self.handle => Handle, GENERAL => Description,
                    b.as_ptr() => *const T, one => T, c.as_mut_ptr() => *mut T);
            } else {
                call!(self.mkl, &format!("mkl_sparse_{}_mm", T::LETTER), NON_TRANSPOSE => i32,
                    one => T, self.handle => Handle, GENERAL => Description, ROW_MAJOR => i32,
                    b.as_ptr() => *const T, n => i32, n => i32, one => T,
                    c.as_mut_ptr() => *mut T, n => i32);
            }
        }
    }

    /// The matrix times itself, with each row's columns in no particular order.
    pub fn square(&self) -> Product<'a, T> {
        let mut handle = null_mut();
        // SAFETY: the handle is live.
        unsafe {
            call!(self.mkl, "mkl_sparse_spmm", NON_TRANSPOSE => i32, self.handle => Handle,
                self.handle => Handle, &mut handle => *mut Handle);
        }
        Product(Self { handle, ..*self })
    }
}

impl<T> Drop for Matrix<'_, T> {
    fn drop(&mut self) {
        type Destroy = unsafe extern "C" fn(Handle) -> i32;
        // SAFETY: the handle is live, and not used again.
        unsafe {
            if let Ok(destroy) = self.mkl.0.get::<Destroy>("mkl_sparse_destroy") {
                destroy(self.handle);
            }
        }
    }
}

/// A matrix whose arrays oneMKL owns.
pub struct Product<'a, T>(Matrix<'a, T>);

impl<T: Real> Product<'_, T> {
    pub fn sort(&mut self) {
        // SAFETY: the handle is live, and its arrays are not borrowed.
        unsafe { call!(self.0.mkl, "mkl_sparse_order", self.0.handle => Handle) }
    }

    /// Where each row ends, the coordinates and the values.
    pub fn arrays(&self) -> (&[i32], &[i32], &[T]) {
        let [mut base, mut rows, mut columns] = [0; 3];
        let [mut starts, mut ends, mut coordinates] = [null_mut(); 3];
        let mut values = null_mut();
        // SAFETY: the handle is live, and oneMKL keeps the arrays until it is destroyed.
        unsafe {
            call!(self.0.mkl, &format!("mkl_sparse_{}_export_csr", T::LETTER),
                self.0.handle => Handle, &mut base => *mut i32, &mut rows => *mut i32,
                &mut columns => *mut i32, &mut starts => *mut *mut i32,
                &mut ends => *mut *mut i32, &mut coordinates => *mut *mut i32,
                &mut values => *mut *mut T);
            let ends = std::slice::from_raw_parts(ends, rows as usize);
            let entries = ends[ends.len() - 1] as usize;
            (
                ends,
                std::slice::from_raw_parts(coordinates, entries),
                std::slice::from_raw_parts(values, entries),
            )
        }
    }
}
