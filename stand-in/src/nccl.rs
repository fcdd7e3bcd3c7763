//! NCCL, for one rank alone. Collectives do nothing, so PyTorch's own process group runs and makes its
//! usual allocations. The recorder gives the results their values: see `docs/clusters.md`.

use std::cell::Cell;
use std::ffi::{c_char, c_int};

use crate::ffi::{Handle, Out, SUCCESS, Status, new_handle};
use crate::left_out::LeftOut;

const INVALID_USAGE: Status = 5;
/// The colour of a rank that joins no part of a split.
const NO_COLOR: c_int = -1;

succeed! {
    ncclAllGather ncclAllReduce ncclAlltoAll ncclBcast ncclBroadcast ncclGather ncclRecv ncclReduce
    ncclReduceScatter ncclScatter ncclSend
    ncclAllGatherConfig ncclAllReduceConfig ncclAlltoAllConfig ncclBroadcastConfig ncclGatherConfig
    ncclReduceConfig ncclReduceScatterConfig
    ncclGroupStart ncclGroupEnd ncclRedOpDestroy
    ncclCommAbort ncclCommDeregister ncclCommDestroy ncclCommFinalize ncclCommResume ncclCommRevoke
    ncclCommSuspend
}

// The first drives several devices from one process. The others share memory between ranks, or change who they are.
refuse! { INVALID_USAGE =>
    ncclCommInitAll ncclMemAlloc ncclCommWindowRegister ncclDevCommCreate ncclPutSignal ncclSignal ncclWaitSignal
    ncclCommGetUniqueId ncclCommGrow ncclCommShrink ncclCommMemStats ncclGroupSimulateEnd
}

#[repr(C)]
struct UniqueId([u8; 128]);

struct Communicator {
    size: c_int,
    rank: c_int,
}

/// Never freed: a job makes a few, and PyTorch's watchdog may still ask about one that was aborted.
type CommunicatorHandle = Option<&'static Communicator>;

fn create(result: Out<CommunicatorHandle>, size: c_int, rank: c_int) -> Status {
    LeftOut::NcclBuffers.note();
    result.answer(Some(Box::leak(Box::new(Communicator { size, rank }))))
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetUniqueId(id: Out<UniqueId>) -> Status {
    id.answer(UniqueId([0; 128]))
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommInitRank(
    result: Out<CommunicatorHandle>,
    size: c_int,
    _id: UniqueId,
    rank: c_int,
) -> Status {
    create(result, size, rank)
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommInitRankConfig(
    result: Out<CommunicatorHandle>,
    size: c_int,
    _id: UniqueId,
    rank: c_int,
) -> Status {
    create(result, size, rank)
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommInitRankScalable(
    result: Out<CommunicatorHandle>,
    size: c_int,
    rank: c_int,
) -> Status {
    create(result, size, rank)
}

thread_local! {
    static NEXT_GROUP_SIZE: Cell<c_int> = const { Cell::new(0) };
}

/// The size of a split follows from the other ranks' colours, so the recorder gives it beforehand.
#[unsafe(no_mangle)]
extern "C" fn stormlog_peak_next_group_size(size: c_int) {
    NEXT_GROUP_SIZE.set(size);
}

/// PyTorch passes the new rank as the key. If no size was given, it is the least that holds this rank.
#[unsafe(no_mangle)]
extern "C" fn ncclCommSplit(
    _parent: CommunicatorHandle,
    color: c_int,
    key: c_int,
    result: Out<CommunicatorHandle>,
) -> Status {
    if color == NO_COLOR {
        return result.answer(None);
    }
    create(
        result,
        NEXT_GROUP_SIZE.take().max(key.saturating_add(1)),
        key,
    )
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommCount(communicator: CommunicatorHandle, size: Out<c_int>) -> Status {
    communicator.map_or(INVALID_USAGE, |it| size.answer(it.size))
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommUserRank(communicator: CommunicatorHandle, rank: Out<c_int>) -> Status {
    communicator.map_or(INVALID_USAGE, |it| rank.answer(it.rank))
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommGetAsyncError(_: CommunicatorHandle, error: Out<Status>) -> Status {
    error.answer(SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetLastError() -> *const c_char {
    c"".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommRegister(
    _: CommunicatorHandle,
    _address: usize,
    _size: usize,
    registration: Out<Handle>,
) -> Status {
    registration.answer(new_handle())
}

#[unsafe(no_mangle)]
extern "C" fn ncclRedOpCreatePreMulSum(operation: Out<c_int>) -> Status {
    const FIRST_AFTER_BUILT_IN: c_int = 5;
    operation.answer(FIRST_AFTER_BUILT_IN)
}
