# Compiles kernel.cu of the present folder for fake_gpu.c, unless the same text has been before, and names the result in "image".
set -e
g++ -std=c++17 -E -P -x c++ -I. -include ../fake_gpu_kernel.h -D__global__=FAKE_GLOBAL "$@" kernel.cu -o marked.ii
{
    sed 's/FAKE_GLOBAL//g' marked.ii
    tr '\n' ' ' <marked.ii | grep -oE 'FAKE_GLOBAL +void +\w+' |
        sed -E 's/.* (\w+)$/extern "C" const unsigned long* fake_kernel_\1(void** values) { return fake_enter(\1, values); }/'
} >kernel.ii
library=$(dirname "$PWD")/$(sha256sum <kernel.ii | cut -c1-32).so
if [ ! -e "$library" ]; then
    g++ -std=c++17 -O0 -g1 -Wall -Wno-unknown-pragmas -fno-strict-aliasing -shared -fPIC -Wl,-Bsymbolic kernel.ii "$(dirname "$PWD")/driver.so" -o kernel.so
    mv kernel.so "$library"
fi
printf %s "$library" >image
