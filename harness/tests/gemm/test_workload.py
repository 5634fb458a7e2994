import pytest

from gpuconform.errors import InputError
from gpuconform.gemm import Op, types
from gpuconform.gemm.workload import default_workload, read_workload, reader

BENCH = (
    "./rocblas-bench -f gemm -r f32_r --transposeA N --transposeB T -m 64 -n 32 -k 16 "
    "--alpha 1 --lda 64 --ldb 32 --beta 0 --ldc 64"
)
PROFILE = (
    "- { rocblas_function: \"rocblas_sgemm\", transA: 'N', transB: 'T', M: 64, N: 32, K: 16, "
    "lda: 64, ldb: 32, ldc: 64, beta: 0, call_count: 3 }"
)
CUBLAS = """\
I! cuBLAS (v12.4) function cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, int) called:
i!  handle: type=cublasHandle_t; val=POINTER (IN HEX:0x0x55d0)
i!  transa: type=cublasOperation_t; val=CUBLAS_OP_T(1)
i!  transb: type=cublasOperation_t; val=CUBLAS_OP_N(0)
i!  m: type=int; val=48
epoch 3: loss 0.25
i!  n: type=int; val=24
i!  k: type=int; val=8
i!  alpha: type=void; val=POINTER (IN HEX:0x0x7ffc)
i!  Atype: type=cudaDataType_t; val=CUDA_R_16BF(14)
i!  lda: type=int; val=16
i!  strideA: type=long long; val=1024
i!  Btype: type=cudaDataType_t; val=CUDA_R_16BF(14)
i!  ldb: type=int; val=8
i!  strideB: type=long long; val=0
i!  beta: type=void; val=POINTER (IN HEX:0x0x7ffd)
i!  Ctype: type=cudaDataType_t; val=CUDA_R_16BF(14)
i!  ldc: type=int; val=48
i!  strideC: type=long long; val=1152
i!  batchCount: type=int; val=5
i!  computeType: type=cublasComputeType_t; val=CUBLAS_COMPUTE_32F_FAST_TF32(77)
i! Time: 2024-05-01T10:00:00 elapsed from start 0.1 minutes
I! cuBLAS (v12.4) function cublasStatus_t cublasSetStream_v2(cublasHandle_t) called:
i!  handle: type=cublasHandle_t; val=POINTER (IN HEX:0x0x55d0)
"""
LT = (
    "[2024-05-01 10:00:00][cublasLt][77][Trace][cublasLtTSTMatmul] A=0X7F "
    "Adesc=[type=R_16F rows=16 cols=32 ld=16] B=0X8F Bdesc=[type=R_16F rows=16 cols=8 ld=24] "
    "Cdesc=[type=R_16F rows=32 cols=8 ld=32] Ddesc=[type=R_16F rows=32 cols=8 ld=40] "
    "computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] beta=?"
)


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "log").write_bytes(text.encode(encoding))
        return read_workload(tmp_path / "log")

    return from_text


def counts(workload):
    return [(problem.label, times) for problem, times in workload.selected]


@pytest.mark.parametrize(
    "saved",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n[rank 3] 10:00:01 "),
    ],
)
def test_mixed_logs_are_ranked_by_cost(read, saved):
    assert counts(read(saved("\n".join([LT, BENCH, "warming up", CUBLAS, PROFILE])))) == [
        ("float-NT-64x32x16", 4),
        ("bfloat16-TN-48x24x8x5", 1),
        ("half_float-TN-32x8x16", 1),
    ]


def test_layouts_are_kept(read):
    batched, matmul = (call.problem for call in read(CUBLAS + LT).selected)
    assert (batched.lda, batched.stride_a, batched.stride_b, batched.beta) == (16, 1024, 0, 1)
    assert (matmul.ldb, matmul.ldc, matmul.ldd, matmul.op_b) == (24, 32, 40, Op.N)


def test_bench_defaults_and_raised_leading_dimensions(read):
    line = "rocblas-bench -f gemm_strided_batched -r z -m 200 --lda 3 --batch_count=2 --betai -1"
    line += " -n 128 -k 128"
    ((problem, _),) = read(line).selected
    assert problem.label == "complex_double-NN-200x128x128x2"
    assert (problem.lda, problem.stride_a, problem.stride_b, problem.beta) == (200, 25600, 16384, 1)


def test_the_packing_flag_selects_int8x4(read):
    kinds = "--a_type i8_r --b_type i8_r --c_type i32_r --d_type i32_r --compute_type i32_r"
    lines = [f"rocblas-bench -f gemm_ex -m 8 -n 8 -k 8 {kinds} --flags {flags}" for flags in (0, 1)]
    assert [call.problem.types for call in read("\n".join(lines)).selected] == [
        types.INT8,
        types.INT8X4,
    ]


@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,trans_a,type,count\n8,4,2,1,bf16,3",
        "m,n,k,trans_a,type,count\n８,４,２,１,bf１６,３",
        "My shapes\n\nType;Trans A;M;N;K;Calls;\n;;;;;;\nBFLOAT16; T ;8,00;4;2;3;",
        '"k"\t"n"\t"m"\t"TransA"\t"dtype"\t"call_count"\r"2"\t"4"\t"8.0"\t"TRUE"\t"bf16_r"\t"3"',
    ],
)
def test_tables_as_people_save_them(read, text):
    assert counts(read(text)) == [("bfloat16-TN-8x4x2", 3)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (BENCH.replace("-m 64", "-m -1"), "m is negative"),
        (
            BENCH.replace("-f gemm", "-f axpy"),
            "the function is not a GEMM (first on line 2: 'axpy')",
        ),
        (BENCH.replace("--alpha 1", "--alpha 0"), "nothing is multiplied"),
        (BENCH[: BENCH.index(" 32")], "n is not a plain whole number"),
        (PROFILE.replace("lda: 64", "lda: 63"), "lda is less than"),
        (PROFILE[:-20], "not valid YAML"),
        (LT.replace("R_16F", "R_8F_E4M3"), "type r_8f_e4m3 is not supported"),
        (LT[:150], "incomplete"),
        (CUBLAS[:500], "incomplete"),
        ("m;n;k\n64.000;2;3", "m is not a plain whole number (first on line 3: '64.000')"),
        ("m,n,k,beta\n1,2,3,some", "beta is not a number"),
        ("m,n,k\n1,024,2,3", "more cells than the header"),
        ("m,n,k\n999999,999999,9", "more than 1 TiB"),
        ("m,n,k,layer", "the column 'layer' is not used"),
        pytest.param("x" * 100_000, "characters long", id="long"),
    ],
)
def test_what_is_passed_over_is_explained(read, line, reason):
    workload = read(f"{BENCH}\n{line}")
    assert counts(workload) == [("float-NT-64x32x16", 1)]
    assert reason in workload.summary()


def test_unusable_files_are_refused(read, tmp_path):
    with pytest.raises(InputError, match=r"no usable GEMM\. Expected, in UTF-8"):
        read(BENCH, "utf-16")
    with pytest.raises(InputError, match="cannot read the workload"):
        read_workload(tmp_path)


def test_a_saved_selection_reads_back_the_same(read, tmp_path):
    workload = read("\n".join([LT, CUBLAS, PROFILE, "m,n,k,type\n4,4,4,int8x4\n4,4,4,half"]))
    workload.save(tmp_path / "saved.csv")
    assert read_workload(tmp_path / "saved.csv").selected == workload.selected


def test_too_many_different_gemms_are_refused_and_repeats_are_not(read, monkeypatch):
    monkeypatch.setattr(reader, "MOST_RECORDS", 100)
    rows = ["m,n,k,count", *(f"{row % 100 + 1},2,3,{row + 1}" for row in range(500))]
    assert len(read("\n".join(rows)).tally.problems) == 100
    with pytest.raises(InputError, match="over 100 different GEMMs"):
        read("\n".join([*rows, "7,7,7,1"]))


PLAIN = ["transa=CUBLAS_OP_T(1)", "m=64", "n=32", "k=16", "A=POINTER", "B=POINTER", "ldc=64"]
MATRIX = "desc=[type=R_16BF rows=8 cols=8 ld=8 batch_count=96 batch_stride=64]"


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (
            "I! cuBLAS (v13) function cublasStatus_t cublasSgemm_v2(cublasHandle_t) called:\n"
            + "\n".join("i!  " + each.replace("=", ": type=x; val=") for each in PLAIN),
            ["float-TN-64x32x16"],
        ),
        (
            f"[HIPBLASLT][1][Trace][rocblaslt_matmul] A{MATRIX} B{MATRIX} C{MATRIX} D{MATRIX} "
            "computeDesc=[computeType=COMPUTE_32F transA=OP_T transB=OP_N] alpha=1 beta=0",
            ["bfloat16-TN-8x8x8x96"],
        ),
        ("hipblaslt-bench -m 9 \\\r\n  -n 8 -k 7 \\\n --transA T", ["half_float-TN-9x8x7"]),
        ("hipblaslt-bench -m 9 -n 9 -k 9 \\\nrocblas-bench -m 1 -n 2 -k 3", ["float-NN-1x2x3"]),
        ("hipblaslt-bench -m 9\nrocblas-bench -m 1 -n 2 -k 3", ["float-NN-1x2x3"]),
        ("name,m,n,k\na,2,2,2\nGrand Total:,9,9,9", ["float-NN-2x2x2"]),
        ("m,n,k,type\n2,2,2,s\n1,1,1,s\n3,3,3,", ["float-NN-2x2x2", "float-NN-1x1x1"]),
        ("m,n,k\n4.096e+03,1e2,1.28E2\n4.10E+03,9,9", ["float-NN-4096x100x128"]),
    ],
)
def test_a_gemm_is_read_rightly_or_reported(read, text, labels):
    assert [call.problem.label for call in read(text).selected] == labels


def test_the_default_selection_is_read_whole():
    assert len(default_workload().selected) == 18
