; The small native loop that runs every compiled program. A program is a table of 64-bit words:
;
;   program   arrays to bind, specifications, slots, whether to release the GIL, stages, the stages...
;   stage     blocks, the calls for a whole block, the calls for the last block
;   calls     (kernel, operands, then for each: slot, offset, bytes per block, bytes per thread)..., 0
;   scan      turns, turns between polls, operands, how far each moves in a turn, slots, stages, the stages...

%Array = type { [HEAD x i8], ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; PyArrayObject, in NumPy's ndarraytypes.h

declare ptr @PyList_GetItem(ptr, i64)
declare ptr @PyLong_FromSsize_t(i64)
declare ptr @PyLong_FromVoidPtr(ptr)
declare i64 @PyLong_AsSsize_t(ptr)
declare ptr @PyObject_CallOneArg(ptr, ptr)
declare void @Py_DecRef(ptr)
declare ptr @PyErr_Occurred()
declare i32 @PyErr_CheckSignals()
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

define internal i64 @word(ptr %table, i64 %i) #0 alwaysinline {
  %at = getelementptr i64, ptr %table, i64 %i
  %word = load i64, ptr %at
  ret i64 %word
}

; Make the calls of one block. Returns 1 if a check failed.
define i32 @run_calls(ptr %calls, ptr %slots, i64 %block, i64 %thread) #0 {
entry:
  %operands = alloca [MOST_OPERANDS x i64]
  br label %next
next:
  %call = phi ptr [%calls, %entry], [%following, %invoke]
  %kernel = load ptr, ptr %call
  %done = icmp eq ptr %kernel, null
  br i1 %done, label %success, label %begin
begin:
  %count.at = getelementptr i64, ptr %call, i64 1
  %count = load i64, ptr %count.at
  %first = getelementptr i64, ptr %call, i64 2
  br label %operand
operand:
  %i = phi i64 [0, %begin], [%i.next, %operand]
  %slot.at = phi ptr [%first, %begin], [%following, %operand]
  %offset.at = getelementptr i64, ptr %slot.at, i64 1
  %per_block.at = getelementptr i64, ptr %slot.at, i64 2
  %per_thread.at = getelementptr i64, ptr %slot.at, i64 3
  %following = getelementptr i64, ptr %slot.at, i64 4
  %slot = load i64, ptr %slot.at
  %offset = load i64, ptr %offset.at
  %per_block = load i64, ptr %per_block.at
  %per_thread = load i64, ptr %per_thread.at
  %base.at = getelementptr i64, ptr %slots, i64 %slot
  %base = load i64, ptr %base.at
  %for_block = mul i64 %block, %per_block
  %for_thread = mul i64 %thread, %per_thread
  %start = add i64 %base, %offset
  %moved = add i64 %for_block, %for_thread
  %address = add i64 %start, %moved
  %address.at = getelementptr i64, ptr %operands, i64 %i
  store i64 %address, ptr %address.at
  %i.next = add i64 %i, 1
  %more = icmp slt i64 %i.next, %count
  br i1 %more, label %operand, label %invoke
invoke:
  %status = call i32 %kernel(ptr %operands)
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %next, label %failure
success:
  ret i32 0
failure:
  ret i32 1
}

; Whether an object is an ndarray as specified: type, dtype, flags, ndim, shape...
define internal i1 @fits(ptr %array, ptr %spec) #0 {
entry:
  %type = call i64 @word(ptr %array, i64 TYPE_WORD)
  %type.wanted = call i64 @word(ptr %spec, i64 0)
  %is_array = icmp eq i64 %type, %type.wanted
  br i1 %is_array, label %fields, label %no
fields:
  %ndim.at = getelementptr %Array, ptr %array, i32 0, i32 2
  %shape.at = getelementptr %Array, ptr %array, i32 0, i32 3
  %dtype.at = getelementptr %Array, ptr %array, i32 0, i32 6
  %flags.at = getelementptr %Array, ptr %array, i32 0, i32 7
  %ndim.32 = load i32, ptr %ndim.at
  %flags.32 = load i32, ptr %flags.at
  %ndim = zext i32 %ndim.32 to i64
  %flags = zext i32 %flags.32 to i64
  %shape = load ptr, ptr %shape.at
  %descriptor = load ptr, ptr %dtype.at
  %letters = call i64 @word(ptr %descriptor, i64 LETTERS_WORD)
  %dtype = and i64 %letters, 16777215  ; three letters: its kind, type and byte order
  %dtype.wanted = call i64 @word(ptr %spec, i64 1)
  %flags.wanted = call i64 @word(ptr %spec, i64 2)
  %ndim.wanted = call i64 @word(ptr %spec, i64 3)
  %flags.set = and i64 %flags, %flags.wanted
  %a = icmp eq i64 %dtype, %dtype.wanted
  %b = icmp eq i64 %flags.set, %flags.wanted
  %d = icmp eq i64 %ndim, %ndim.wanted
  %ab = and i1 %a, %b
  %all = and i1 %ab, %d
  br i1 %all, label %axis, label %no
axis:
  %i = phi i64 [0, %fields], [%i.next, %length]
  %more = icmp slt i64 %i, %ndim
  br i1 %more, label %length, label %yes
length:
  %j = add i64 %i, 4
  %n = call i64 @word(ptr %shape, i64 %i)
  %n.wanted = call i64 @word(ptr %spec, i64 %j)
  %i.next = add i64 %i, 1
  %same = icmp eq i64 %n, %n.wanted
  br i1 %same, label %axis, label %no
yes:
  ret i1 true
no:
  ret i1 false
}

; Put the address of each array in a list into its slot, if all are as specified.
define internal i1 @bind(ptr %list, i64 %count, ptr %specs, ptr %slots) #0 {
entry:
  br label %next
next:
  %i = phi i64 [0, %entry], [%slot, %keep]
  %spec = phi ptr [%specs, %entry], [%following, %keep]
  %more = icmp slt i64 %i, %count
  br i1 %more, label %look, label %yes
look:
  %array = call ptr @PyList_GetItem(ptr %list, i64 %i)
  %fits = call i1 @fits(ptr %array, ptr %spec)
  br i1 %fits, label %keep, label %no
keep:
  %data.at = getelementptr %Array, ptr %array, i32 0, i32 1
  %data = load ptr, ptr %data.at
  %slot = add i64 %i, 1
  %slot.at = getelementptr ptr, ptr %slots, i64 %slot
  store ptr %data, ptr %slot.at
  %ndim = call i64 @word(ptr %spec, i64 3)
  %words = add i64 %ndim, 4
  %following = getelementptr i64, ptr %spec, i64 %words
  br label %next
yes:
  ret i1 true
no:
  ret i1 false
}

define internal i32 @run_stages(ptr %stages, i64 %count, ptr %slots) #0 {
entry:
  br label %next
next:
  %i = phi i64 [0, %entry], [%i.next, %alone], [%i.next, %shared]
  %more = icmp slt i64 %i, %count
  br i1 %more, label %stage, label %success
stage:
  %i.next = add i64 %i, 1
  %row = getelementptr [3 x i64], ptr %stages, i64 %i
  %blocks = load i64, ptr %row
  %single = icmp eq i64 %blocks, 1
  br i1 %single, label %alone, label %shared
alone:
  %calls.at = getelementptr ptr, ptr %row, i64 2
  %calls = load ptr, ptr %calls.at
  %status = call i32 @run_calls(ptr %calls, ptr %slots, i64 0, i64 0)
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %next, label %failure
shared:
  call void @share(ptr %row, ptr %slots)
  br label %next
success:
  ret i32 0
failure:
  ret i32 1
}

; The runtime's own kernels. If Python raises in one, the error stays set and the program stops.

define i32 @run_poll(ptr %operands) #0 {
  %state = call i32 @PyGILState_Ensure()
  %status = call i32 @PyErr_CheckSignals()
  call void @PyGILState_Release(i32 %state)
  ret i32 %status
}

define i32 @run_host(ptr %operands) #0 {
entry:
  %function = load ptr, ptr %operands
  %state = call i32 @PyGILState_Ensure()
  %address = call ptr @PyLong_FromVoidPtr(ptr %operands)
  %result = call ptr @PyObject_CallOneArg(ptr %function, ptr %address)
  call void @Py_DecRef(ptr %address)
  %raised = icmp eq ptr %result, null
  br i1 %raised, label %end, label %returned
returned:
  %number = call i64 @PyLong_AsSsize_t(ptr %result)
  %narrow = trunc i64 %number to i32
  call void @Py_DecRef(ptr %result)
  br label %end
end:
  %status = phi i32 [1, %entry], [%narrow, %returned]
  call void @PyGILState_Release(i32 %state)
  ret i32 %status
}

define i32 @run_scan(ptr %operands) #0 {
entry:
  %scan = load ptr, ptr %operands
  %turns = call i64 @word(ptr %scan, i64 0)
  %period = call i64 @word(ptr %scan, i64 1)
  %count = call i64 @word(ptr %scan, i64 2)
  %moves.at = getelementptr ptr, ptr %scan, i64 3
  %slots.at = getelementptr ptr, ptr %scan, i64 4
  %moves = load ptr, ptr %moves.at
  %slots = load ptr, ptr %slots.at
  %stages.count = call i64 @word(ptr %scan, i64 5)
  %stages = getelementptr i64, ptr %scan, i64 6
  br label %turn
turn:
  %t = phi i64 [0, %entry], [%t.next, %onward], [%t.next, %poll]
  %poll.at = phi i64 [%period, %entry], [%poll.at, %onward], [%poll.next, %poll]
  %t.next = add i64 %t, 1
  %more = icmp slt i64 %t, %turns
  br i1 %more, label %operand, label %success
operand:
  %i = phi i64 [0, %turn], [%slot, %place]
  %has_more = icmp slt i64 %i, %count
  br i1 %has_more, label %place, label %body
place:
  %slot = add i64 %i, 1
  %first = call i64 @word(ptr %operands, i64 %slot)
  %move = call i64 @word(ptr %moves, i64 %i)
  %moved = mul i64 %move, %t
  %address = add i64 %first, %moved
  %slot.at = getelementptr i64, ptr %slots, i64 %slot
  store i64 %address, ptr %slot.at
  br label %operand
body:
  %status = call i32 @run_stages(ptr %stages, i64 %stages.count, ptr %slots)
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %onward, label %failure
onward:
  %is_due = icmp eq i64 %t.next, %poll.at
  br i1 %is_due, label %poll, label %turn
poll:
  %poll.next = add i64 %poll.at, %period
  %signal = call i32 @run_poll(ptr null)
  %quiet = icmp eq i32 %signal, 0
  br i1 %quiet, label %turn, label %failure
success:
  ret i32 0
failure:
  ret i32 1
}

; Returns 0, 1 if a check failed, or 2 if an array is not as specified.
define internal i32 @run_program(ptr %program, ptr %list) #0 {
entry:
  %arrays = call i64 @word(ptr %program, i64 0)
  %specs.at = getelementptr ptr, ptr %program, i64 1
  %slots.at = getelementptr ptr, ptr %program, i64 2
  %specs = load ptr, ptr %specs.at
  %slots = load ptr, ptr %slots.at
  %long = call i64 @word(ptr %program, i64 3)
  %count = call i64 @word(ptr %program, i64 4)
  %stages = getelementptr i64, ptr %program, i64 5
  %bound = call i1 @bind(ptr %list, i64 %arrays, ptr %specs, ptr %slots)
  br i1 %bound, label %ready, label %unfit
ready:
  %is_long = icmp ne i64 %long, 0
  br i1 %is_long, label %released, label %held
held:
  %status = call i32 @run_stages(ptr %stages, i64 %count, ptr %slots)
  ret i32 %status
released:
  %state = call ptr @PyEval_SaveThread()
  %result = call i32 @run_stages(ptr %stages, i64 %count, ptr %slots)
  call void @PyEval_RestoreThread(ptr %state)
  ret i32 %result
unfit:
  ret i32 2
}

; The entry from Python, as a built-in method of the array that holds a program.
define ptr @run(ptr %table, ptr %list) #0 {
  %program.at = getelementptr %Array, ptr %table, i32 0, i32 1
  %program = load ptr, ptr %program.at
  %status = call i32 @run_program(ptr %program, ptr %list)
  %error = call ptr @PyErr_Occurred()
  %fine = icmp eq ptr %error, null
  br i1 %fine, label %returned, label %raised
raised:
  ret ptr null
returned:
  %number = zext i32 %status to i64
  %result = call ptr @PyLong_FromSsize_t(i64 %number)
  ret ptr %result
}
