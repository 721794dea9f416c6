; RUN: %opt -passes=globaldce -S %s | FileCheck --implicit-check-not=@dead %s
; RUN: %opt -passes=strip-dead-prototypes -S %s | FileCheck --check-prefix=PROTOTYPES --implicit-check-not=@dead_prototype %s
; RUN: %opt -passes=elim-avail-extern -S %s | FileCheck --check-prefix=COPIES %s
source_filename = "roots"
$group = comdat any
; CHECK: @table =
; CHECK: @sibling =
; CHECK: @marked =
@table = internal constant [1 x ptr] [ptr getelementptr (i8, ptr @group, i64 0)]
@sibling = linkonce_odr global i32 0, comdat($group)
@marked = internal global i32 0
@llvm.used = appending global [1 x ptr] [ptr @marked], section "llvm.metadata"
@dead_table = internal constant ptr @dead_cycle

; CHECK: define linkonce_odr void @group(
define linkonce_odr void @group() comdat { ret void }

; PROTOTYPES: define internal ptr @dead_cycle(
define internal ptr @dead_cycle() { ret ptr @dead_table }
declare void @dead_prototype()

; COPIES: declare void @dead_copy()
define available_externally void @dead_copy() { ret void }

define ptr @root() { ret ptr @table }
