; Sharing a stage's blocks among threads. Each thread starts on its own share, so that the same rows stay in
; the same core's cache from call to call, and then helps with the others'. The caller never waits for a
; worker that has not begun, so a busy machine makes a stage no slower than running it alone.

declare i32 @give_way()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)

; Every field has a cache line or two to itself.
@busy = global i64 0, align 128     ; a caller is using the workers
@open = global i64 0, align 128     ; the number of the stage on offer, or 0
@offers = global i64 0, align 128
@job = global [2 x ptr] zeroinitializer, align 128    ; that stage, and its slots
@helping = global i64 0, align 128  ; workers inside it
@threads = global [THREADS x [16 x i64]] zeroinitializer, align 128  ; next block, end, asleep, its lock

define internal ptr @field(i64 %thread, i64 %word) #0 alwaysinline {
  %at = getelementptr [16 x i64], ptr @threads, i64 %thread, i64 %word
  ret ptr %at
}

define internal void @run_block(ptr %stage, ptr %slots, i64 %block, i64 %thread) #0 {
  %blocks = load i64, ptr %stage
  %following = add i64 %block, 1
  %is_last = icmp eq i64 %following, %blocks
  %column = select i1 %is_last, i64 2, i64 1
  %calls.at = getelementptr ptr, ptr %stage, i64 %column
  %calls = load ptr, ptr %calls.at
  call i32 @run_calls(ptr %calls, ptr %slots, i64 %block, i64 %thread)
  ret void
}

; Claim and run blocks until no thread's share has any left.
define internal void @work(i64 %thread) #0 {
entry:
  %stage = load ptr, ptr @job
  %slots = load ptr, ptr getelementptr (ptr, ptr @job, i64 1)
  br label %share
share:
  %visited = phi i64 [0, %entry], [%visited.next, %exhausted]
  %turn = add i64 %thread, %visited
  %owner = urem i64 %turn, THREADS
  %next.at = call ptr @field(i64 %owner, i64 0)
  %end.at = call ptr @field(i64 %owner, i64 1)
  %end = load i64, ptr %end.at
  br label %claim
claim:
  %block = atomicrmw add ptr %next.at, i64 1 seq_cst
  %claimed = icmp slt i64 %block, %end
  br i1 %claimed, label %run, label %exhausted
run:
  call void @run_block(ptr %stage, ptr %slots, i64 %block, i64 %thread)
  br label %claim
exhausted:
  %visited.next = add i64 %visited, 1
  %more = icmp slt i64 %visited.next, THREADS
  br i1 %more, label %share, label %done
done:
  ret void
}

define internal void @wake(i64 %thread) #0 {
  %asleep.at = call ptr @field(i64 %thread, i64 2)
  %asleep = atomicrmw xchg ptr %asleep.at, i64 0 seq_cst
  %sleeps = icmp ne i64 %asleep, 0
  br i1 %sleeps, label %release, label %done
release:
  %lock.at = call ptr @field(i64 %thread, i64 3)
  %lock = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %lock)
  br label %done
done:
  ret void
}

define void @share(ptr %stage, ptr %slots) #0 {
entry:
  %blocks = load i64, ptr %stage
  %was_busy = atomicrmw xchg ptr @busy, i64 1 seq_cst
  %is_free = icmp eq i64 %was_busy, 0
  br i1 %is_free, label %deal, label %alone
alone:
  %block = phi i64 [0, %entry], [%block.next, %alone]
  call void @run_block(ptr %stage, ptr %slots, i64 %block, i64 0)
  %block.next = add i64 %block, 1
  %more_blocks = icmp slt i64 %block.next, %blocks
  br i1 %more_blocks, label %alone, label %done
deal:
  %thread = phi i64 [0, %entry], [%thread.next, %deal]
  %start = phi i64 [0, %entry], [%end, %deal]
  %thread.next = add i64 %thread, 1
  %dealt = mul i64 %thread.next, %blocks
  %end = udiv i64 %dealt, THREADS
  %next.at = call ptr @field(i64 %thread, i64 0)
  %end.at = call ptr @field(i64 %thread, i64 1)
  store i64 %start, ptr %next.at
  store i64 %end, ptr %end.at
  %more_threads = icmp slt i64 %thread.next, THREADS
  br i1 %more_threads, label %deal, label %offer
offer:
  store ptr %stage, ptr @job
  store ptr %slots, ptr getelementptr (ptr, ptr @job, i64 1)
  %offers = load i64, ptr @offers
  %number = add i64 %offers, 1
  store i64 %number, ptr @offers
  store atomic i64 %number, ptr @open seq_cst, align 8
  br label %rouse
rouse:
  %worker = phi i64 [0, %offer], [%worker.next, %rouse]
  call void @wake(i64 %worker)
  %worker.next = add i64 %worker, 1
  %more_workers = icmp slt i64 %worker.next, THREADS
  br i1 %more_workers, label %rouse, label %join
join:
  call void @work(i64 0)
  store atomic i64 0, ptr @open seq_cst, align 8
  br label %wait
wait:
  %spins = phi i64 [0, %join], [%spins.next, %unfinished], [0, %yield]
  %helping = load atomic i64, ptr @helping seq_cst, align 8
  %finished = icmp eq i64 %helping, 0
  br i1 %finished, label %free, label %unfinished
unfinished:
  %spins.next = add i64 %spins, 1
  %patient = icmp slt i64 %spins, 20000
  br i1 %patient, label %wait, label %yield
yield:
  call i32 @give_way()
  br label %wait
free:
  store atomic i64 0, ptr @busy release, align 8
  br label %done
done:
  ret void
}

; A worker looks out for stages, giving way to other threads between looks, and sleeps after a while.
define void @worker(i64 %thread) #0 {
entry:
  %asleep.at = call ptr @field(i64 %thread, i64 2)
  %lock.at = call ptr @field(i64 %thread, i64 3)
  %lock = load ptr, ptr %lock.at
  br label %fresh
fresh:
  %seen = phi i64 [0, %entry], [%offer, %leave], [%seen, %sleep]
  br label %look
look:
  %looks = phi i64 [0, %fresh], [%looks.next, %nothing], [%looks.next, %rest]
  %offer = load atomic i64, ptr @open seq_cst, align 8
  %is_new = icmp sgt i64 %offer, %seen
  br i1 %is_new, label %enter, label %nothing
enter:
  atomicrmw add ptr @helping, i64 1 seq_cst
  %still = load atomic i64, ptr @open seq_cst, align 8
  %is_open = icmp ne i64 %still, 0
  br i1 %is_open, label %help, label %leave
help:
  call void @work(i64 %thread)
  br label %leave
leave:
  atomicrmw sub ptr @helping, i64 1 seq_cst
  br label %fresh
nothing:
  %looks.next = add i64 %looks, 1
  %phase = and i64 %looks.next, 1023
  %goes_on = icmp ne i64 %phase, 0
  br i1 %goes_on, label %look, label %rest
rest:
  call i32 @give_way()
  %patient = icmp slt i64 %looks, 400000
  br i1 %patient, label %look, label %sleep
sleep:
  store atomic i64 1, ptr %asleep.at seq_cst, align 8
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %fresh
}
