export const formatCount = (count: number): string => Math.round(count).toLocaleString('en-US')

export const counted = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`
