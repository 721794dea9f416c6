; Bitcode means the same to LLVM whichever of the two wrote it, and whichever reads it.
; RUN: for module in %S/../../../crates/bitcode/tests/modules/*.ll; do \
; RUN:   llvm-as < $module > %t.bc && llvm-dis < %t.bc | sed 's/ *; preds.*//' > %t.ll && \
; RUN:   %opt < $module | llvm-dis | sed 's/ *; preds.*//' | grep -v source_filename | diff <(grep -v source_filename %t.ll) - && \
; RUN:   %opt < %t.bc | llvm-dis | sed 's/ *; preds.*//' | diff %t.ll - || exit 1; \
; RUN: done
