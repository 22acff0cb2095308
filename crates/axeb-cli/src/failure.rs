//! Why a command failed, and the exit status that says so.

use axeb::{Cause, Error};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy)]
pub enum Status {
    NotSolved = 1,
    BadInput = 2,
    DeviceOrMemory = 3,
}

pub struct Failure {
    pub status: Status,
    pub message: String,
}

impl Failure {
    pub fn bad_input(message: String) -> Self {
        Self { status: Status::BadInput, message }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        let status = match cause {
            Cause::SingularBlock { .. }
            | Cause::IndefiniteBlock { .. }
            | Cause::SingularTriangle { .. }
            | Cause::NotPositiveDefinite { .. }
            | Cause::SingularInterior { .. }
            | Cause::SingleFactorFailed { .. }
            | Cause::Untrusted { .. }
            | Cause::FactorOverflow { .. } => Status::NotSolved,
            _ if cause.is_device_or_memory() => Status::DeviceOrMemory,
            _ => Status::BadInput,
        };
        Self { status, message: cause.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NotSolved(unsolved) => {
                Self { status: Status::NotSolved, message: unsolved.to_string() }
            }
            Error::Failed(cause) => cause.into(),
        }
    }
}

impl From<axeb::io::Error> for Failure {
    fn from(error: axeb::io::Error) -> Self {
        let status =
            if error.is_out_of_memory() { Status::DeviceOrMemory } else { Status::BadInput };
        Self { status, message: error.to_string() }
    }
}
